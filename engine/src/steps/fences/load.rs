//! Loads a step's fences from its table, once for all lanes.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::Schema;
use geosluice_parse::geometry::{Reference, ValueReprojector, wkb};
use geosluice_parse::{Field, Type, schema};
use serde::Deserialize;

use super::part::{RADIUS_MAX, blame};
use super::{Feature, FenceSet, Locator};
use crate::error::Result;
use crate::settings::Section;
use crate::steps::settings::StepContext;
use crate::steps::table::{Draft, Live, Prepared, TableSettings};

/// A column of one of these names holds the shapes, even if too many of them are broken for inference to see that.
const GEOMETRY_NAMES: [&str; 6] = ["geometry", "geom", "the_geom", "wkt", "wkb", "shape"];

/// The keys that say what a step's fences are.
pub struct FenceSettings<'a> {
    pub table: TableSettings<'a>,
    pub id: Option<&'a str>,
    pub radius: Option<&'a Radius>,
    pub spatial_reference: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number of metres, or the name of a property"
)]
pub enum Radius {
    Metres(f64),
    Property(String),
}

impl FenceSettings<'_> {
    pub fn check(&self, section: &Section) -> Result<()> {
        let TableSettings {
            file, url, query, ..
        } = self.table;
        if file.is_none() && url.is_none() && query.is_none() {
            let message =
                "say where the fences come from: set file = \"zones.geojson\", or url and query";
            return Err(section.error("", message));
        }
        self.table.check(section)?;
        if let Some(text) = self.spatial_reference {
            Reference::parse(text).map_err(|why| section.error("spatial_reference", why))?;
        }
        if let Some(&Radius::Metres(metres)) = self.radius
            && !(0.0..=RADIUS_MAX).contains(&metres)
        {
            return Err(section.error("radius", format_args!("must be 0 to {RADIUS_MAX} metres")));
        }
        Ok(())
    }

    /// `events` is the reference of the events' geometry.
    fn load(&self, context: &StepContext, events: Reference) -> Result<Live<FenceSet>> {
        let mut draft = Draft::open_shapes(&self.table, context)?;
        if let Some(reference) = self.spatial_reference {
            draft.set_spatial_reference(reference);
        }
        let geometry = geometry_column(&draft)?;
        if self.id.is_none() && draft.column("id", "id").is_err() {
            let names: Vec<_> = draft
                .columns()
                .iter()
                .map(|field| field.name.as_str())
                .collect();
            return Err(draft.refuse(&format!(
                "the fences have no column `id`; set `id` to the column that identifies them, \
                 one of: {:.500}",
                names.join(", ")
            )));
        }
        let id = column_as(&mut draft, "id", self.id.unwrap_or("id"), &Type::String)?;
        let mut fields = vec![id, column_as(&mut draft, "", &geometry, &Type::Geometry)?];
        let mut common_radius = 0.0;
        match self.radius {
            Some(Radius::Metres(metres)) => common_radius = *metres,
            Some(Radius::Property(name)) => {
                if name.starts_with(|c: char| c.is_ascii_digit())
                    && draft.column("radius", name).is_err()
                {
                    let message = "write metres with no quotes and no unit, such as radius = 500";
                    return Err(context.section.error("radius", message));
                }
                fields.push(column_as(&mut draft, "radius", name, &Type::Double)?);
            }
            None => {}
        }
        let skips_shift = skips_datum_shift(context);
        draft.load(fields, move |rows| {
            let fences = prepare(&rows, common_radius)?;
            ValueReprojector::new(fences.reference(), skips_shift).check_source(events)?;
            Ok(fences)
        })
    }
}

impl Prepared for FenceSet {
    fn row_count(&self) -> usize {
        self.count()
    }
}

/// Keeps a step's fences, since the step is built for each lane and for each check.
#[derive(Default)]
pub struct FenceCache(Mutex<Option<(Reference, Arc<Live<FenceSet>>)>>);

/// What one lane's copy of a step needs.
pub struct Fences {
    pub live: Arc<Live<FenceSet>>,
    pub locator: Locator,
    /// The index of the events' column that is tested.
    pub geometry: usize,
}

impl FenceCache {
    pub fn open(
        &self,
        settings: &FenceSettings,
        context: &StepContext,
        events: &Schema,
    ) -> Result<Fences> {
        let Some(geometry) = schema::primary_geometry(events) else {
            let message = "the events have no geometry; set geometry.x and geometry.y, or give a field the tag `geometry`";
            return Err(context.section.error("", message));
        };
        let reference = schema::reference(events.field(geometry)).expect("it is a geometry");
        let mut cache = self.0.lock().unwrap();
        let live = match cache.take() {
            Some((loaded_for, live)) if loaded_for == reference => live,
            _ => Arc::new(settings.load(context, reference)?),
        };
        *cache = Some((reference, Arc::clone(&live)));
        let status = live.status();
        status.note_fences(Arc::<Live<FenceSet>>::downgrade(&live));
        Ok(Fences {
            locator: Locator::new(skips_datum_shift(context)).counting_in(status),
            live,
            geometry,
        })
    }
}

fn skips_datum_shift(context: &StepContext) -> bool {
    context.decoding.settings.geometry.skip_datum_shift == Some(true)
}

/// `key` is the setting that names the column.
fn column_as(draft: &mut Draft, key: &str, name: &str, kind: &Type) -> Result<Field> {
    draft.set_type(key, name, kind)?;
    draft.column(key, name)
}

/// The name of the column that has the shapes. A feature's own geometry wins over a property.
fn geometry_column(draft: &Draft) -> Result<String> {
    let columns = draft.columns();
    let shapes = || columns.iter().filter(|field| field.kind == Type::Geometry);
    let has_usual_name = |field: &&Field| {
        let is_its_name = |name: &&str| field.name.eq_ignore_ascii_case(name);
        GEOMETRY_NAMES.iter().any(is_its_name)
    };
    let found = shapes()
        .find(|field| field.name == "geometry")
        .or_else(|| shapes().next())
        .or_else(|| columns.iter().find(has_usual_name));
    match found {
        Some(field) => Ok(field.name.clone()),
        None => Err(draft.refuse(
            "no column contains geometries; in CSV, name the columns in the first row, and \
             write geometries as WKT, such as POINT(4.9 52.4)",
        )),
    }
}

/// The columns of `rows` are the id, the shape, and perhaps the radius.
fn prepare(rows: &RecordBatch, common_radius: f64) -> Result<FenceSet, String> {
    if rows.num_rows() == 0 {
        return Err("it is empty, so it has no fences".into());
    }
    let reference = schema::reference(rows.schema_ref().field(1)).expect("it is a geometry");
    let mut fault = None;
    // The features are made one at a time, since all their shapes would take much memory.
    let features = (0..rows.num_rows()).map_while(|row| {
        let feature = feature(rows, row, common_radius);
        feature.map_err(|why| fault = Some(why)).ok()
    });
    let fences = FenceSet::new(reference, features);
    fault.map_or(fences, Err)
}

fn feature(rows: &RecordBatch, row: usize, common_radius: f64) -> Result<Feature, String> {
    let ids = rows.column(0).as_string::<i32>();
    if rows.column(0).is_null(row) || ids.value(row).trim().is_empty() {
        let column = rows.schema_ref().field(0).name();
        return Err(format!(
            "fence number {} has no `{column}`; give each an id",
            row + 1
        ));
    }
    let id = ids.value(row);
    if rows.column(1).is_null(row) {
        return Err(blame(id, "has no geometry"));
    }
    let radii = rows.columns().get(2).filter(|radii| radii.is_valid(row));
    Ok(Feature {
        id: id.to_owned(),
        shape: wkb::read(rows.column(1).as_binary::<i32>().value(row)).0,
        radius: radii.map_or(common_radius, |radii| {
            radii.as_primitive::<Float64Type>().value(row)
        }),
    })
}
