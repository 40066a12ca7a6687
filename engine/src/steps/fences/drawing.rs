//! Hands a step's current fences to the status page.

use geosluice_parse::geometry::Globe;

use super::FenceSet;
use super::part::Fence;
use crate::observe::drawing::{Drawable, NamedDrawing, Pen};
use crate::steps::table::Live;

impl Drawable for Live<FenceSet> {
    fn draw(&self, rows_max: usize, vertices_max: usize) -> Vec<NamedDrawing> {
        let set = self.current();
        let fences = &set.fences[..set.count().min(rows_max)];
        let all_vertices: usize = fences.iter().map(vertex_count).sum();
        let mut globe = Globe::default();
        let mut drawings = Vec::new();
        for fence in fences {
            let vertices = vertex_count(fence);
            let allowance = vertices * vertices_max / all_vertices;
            let mut pen = Pen::new(&mut globe, set.reference(), vertices, allowance);
            // If parts must be left out, let it be the islets.
            let mut parts = Vec::from_iter(&fence.parts);
            parts.sort_by_key(|part| std::cmp::Reverse(part.paths[0].len()));
            for part in parts {
                let paths: Vec<_> = part.paths.iter().map(Vec::as_slice).collect();
                pen.add_part(part.is_polygon, part.radius, &paths);
            }
            drawings.push(NamedDrawing {
                id: format!("{:.300}", fence.id),
                drawing: pen.finish(),
            });
        }
        drawings
    }
}

fn vertex_count(fence: &Fence) -> usize {
    fence.parts.iter().map(|part| part.points().count()).sum()
}
