//! A set of fences with its indexes. It never changes, and all lanes share it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use geosluice_parse::geometry::{Reference, Shape};
use sha2::{Digest, Sha256};

use super::anchors::Anchors;
use super::earth::Earth;
use super::grid::{Grid, GridBuilder};
use super::ids::IdTexts;
use super::outline::Outline;
use super::part::{Fence, Part, blame};
use super::plane::Point;
use super::{FenceIndex, stored};

/// So many boxes may be spent on following long corridors closely, in all and for each fence.
const SPARE_BOXES_IN_ALL: usize = 100_000;
const SPARE_BOXES_MAX: usize = 64;
const TOO_MANY: &str = "there are too many fences to index; remove some, or simplify them";

/// One row of a table of fences.
pub struct Feature {
    pub id: String,
    pub shape: Shape,
    /// In metres, or zero for none.
    pub radius: f64,
}

pub struct FenceSet {
    reference: Reference,
    /// In the order of their ids.
    pub(super) fences: Vec<Fence>,
    /// The same ids again, close together, since one is compared for each event of a track.
    ids: Vec<Arc<String>>,
    digest: String,
    /// One for each fence. That of a fence with no radius is made when a margin first needs it.
    outlines: Vec<OnceLock<Box<Outline>>>,
    pub(super) id_texts: IdTexts,
    /// The polygons, in the set's reference.
    pub(super) areas: Grid,
    /// Boxes in degrees around all that the radii reach.
    pub(super) surroundings: Grid,
    pub(super) anchors: Anchors,
}

impl FenceSet {
    /// Features with one id form one fence. An error names the first fence that is refused.
    pub fn new(
        reference: Reference,
        features: impl IntoIterator<Item = Feature>,
    ) -> Result<Self, String> {
        let is_in_degrees = reference.is_in_degrees();
        let mut parts_by_id = BTreeMap::<String, Vec<Part>>::new();
        for Feature { id, shape, radius } in features {
            let parts = Part::all_of(&shape, radius + 0.0);
            if parts.is_empty() {
                return Err(blame(&id, "has no geometry"));
            }
            for part in &parts {
                part.check(is_in_degrees).map_err(|why| blame(&id, &why))?;
            }
            parts_by_id.entry(id).or_default().extend(parts);
        }
        let fences = parts_by_id.into_iter().map(|(id, mut parts)| {
            parts.sort_by(|a, b| a.partial_cmp(b).expect("the numbers are finite"));
            parts.dedup();
            let id = Arc::new(id);
            Fence { id, parts }
        });
        Self::index(reference, fences.collect())
    }

    /// Reads what [`Self::to_bytes`] wrote, in any process.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let (reference, fences) = stored::read(bytes)?;
        Self::index(reference, fences)
    }

    fn index(reference: Reference, fences: Vec<Fence>) -> Result<Self, String> {
        let mut earth = Earth::new(reference);
        let spare_boxes = (SPARE_BOXES_IN_ALL / fences.len().max(1)).min(SPARE_BOXES_MAX);
        let mut outlines = Vec::new();
        let mut surroundings = GridBuilder::default();
        for (index, fence) in (0..).zip(&fences) {
            let Some(outline) = outline_of_radii(fence, &mut earth)? else {
                outlines.push(OnceLock::new());
                continue;
            };
            for bounds in outline.boxes(spare_boxes) {
                surroundings.add(index, &[bounds.to_ring()]);
            }
            outlines.push(Box::new(outline).into());
        }
        let digest = Sha256::digest(stored::write(reference, &fences));
        Ok(Self {
            reference,
            digest: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
            ids: fences.iter().map(|fence| Arc::clone(&fence.id)).collect(),
            outlines,
            id_texts: IdTexts::new(fences.iter().map(|fence| fence.id.as_str())),
            areas: index_areas(&fences, earth.is_in_degrees()).ok_or(TOO_MANY)?,
            surroundings: surroundings.finish().ok_or(TOO_MANY)?,
            anchors: index_anchors(&fences, earth.is_in_degrees()),
            fences,
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        stored::write(self.reference, &self.fences)
    }

    /// In hex. It depends on the ids, shapes, radii and reference, and on nothing else.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn reference(&self) -> Reference {
        self.reference
    }

    pub fn count(&self) -> usize {
        self.fences.len()
    }

    #[inline]
    pub fn id(&self, fence: FenceIndex) -> &Arc<String> {
        &self.ids[fence as usize]
    }

    pub fn find(&self, id: &str) -> Option<FenceIndex> {
        let found = self
            .fences
            .binary_search_by(|fence| fence.id.as_str().cmp(id));
        found.ok().map(|index| index as FenceIndex)
    }

    pub(super) fn prefetch_outlines(&self, fences: &[FenceIndex]) {
        for &fence in fences {
            if let Some(outline) = self.outlines[fence as usize].get() {
                outline.prefetch();
            }
        }
    }

    pub(super) fn outline(&self, fence: FenceIndex, earth: &mut Earth) -> &Outline {
        let index = fence as usize;
        self.outlines[index]
            .get_or_init(|| Box::new(Outline::new(&self.fences[index].parts, earth)))
    }
}

/// The outline of a fence, if it has any radius.
fn outline_of_radii(fence: &Fence, earth: &mut Earth) -> Result<Option<Outline>, String> {
    if fence.parts.iter().all(|part| part.radius == 0.0) {
        return Ok(None);
    }
    let outline = Outline::new(&fence.parts, earth);
    if !outline.is_complete {
        let fault = "cannot be converted to longitude and latitude, so its radius cannot be \
                     measured; check its spatial reference";
        return Err(blame(&fence.id, fault));
    }
    Ok(Some(outline))
}

fn parts(fences: &[Fence]) -> impl Iterator<Item = (FenceIndex, &Part)> {
    let numbered = (0..).zip(fences);
    numbered.flat_map(|(index, fence)| fence.parts.iter().map(move |part| (index, part)))
}

fn index_areas(fences: &[Fence], is_in_degrees: bool) -> Option<Grid> {
    let mut areas = GridBuilder::default();
    for (fence, part) in parts(fences).filter(|(_, part)| part.is_polygon) {
        areas.add(fence, &part.paths);
        // A cut at 180 would add rounded vertices. A second copy adds none.
        if is_in_degrees && part.points().any(|point| point[0] > 180.0) {
            let turn = |ring: &Vec<Point>| ring.iter().map(|&[x, y]| [x - 360.0, y]).collect();
            areas.add(fence, &part.paths.iter().map(turn).collect::<Vec<_>>());
        }
    }
    areas.finish()
}

fn index_anchors(fences: &[Fence], is_in_degrees: bool) -> Anchors {
    let anchors = parts(fences).map(|(fence, part)| match part.first_point() {
        [x, y] if is_in_degrees && x > 180.0 => ([x - 360.0, y], fence),
        point => (point, fence),
    });
    Anchors::new(anchors.collect())
}
