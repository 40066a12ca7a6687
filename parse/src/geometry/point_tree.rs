//! A k-d tree, which finds the points within a box.

use super::bounds::Bounds;

struct Node {
    place: [f64; 2],
    /// Its number among the places that the tree was made of.
    index: usize,
    /// Along which it divides the nodes before it from those after it.
    axis: usize,
}

/// The middle node is the root, and each half is a tree again.
pub(super) struct PointTree(Vec<Node>);

impl PointTree {
    pub fn new(places: impl Iterator<Item = [f64; 2]>) -> Self {
        let mut nodes = Vec::new();
        for (index, place) in places.enumerate() {
            nodes.push(Node {
                place,
                index,
                axis: 0,
            });
        }
        build(&mut nodes);
        Self(nodes)
    }

    /// The numbers of the places within `bounds`.
    pub fn within(&self, bounds: &Bounds) -> Vec<usize> {
        let mut found = Vec::new();
        search(&self.0, bounds, &mut found);
        found
    }
}

fn build(nodes: &mut [Node]) {
    if nodes.len() < 2 {
        return;
    }
    // Across the longer side, since taking turns would waste every other level on points in a row.
    let Bounds { min, max } = Bounds::around(nodes.iter().map(|node| node.place));
    let axis = usize::from(max[1] - min[1] > max[0] - min[0]);
    let (before, root, after) = nodes.select_nth_unstable_by(nodes.len() / 2, |a, b| {
        a.place[axis].total_cmp(&b.place[axis])
    });
    root.axis = axis;
    build(before);
    build(after);
}

fn search(nodes: &[Node], bounds: &Bounds, found: &mut Vec<usize>) {
    let middle = nodes.len() / 2;
    let Some(root) = nodes.get(middle) else {
        return;
    };
    if bounds.contains(root.place) {
        found.push(root.index);
    }
    if bounds.min[root.axis] <= root.place[root.axis] {
        search(&nodes[..middle], bounds, found);
    }
    if root.place[root.axis] <= bounds.max[root.axis] {
        search(&nodes[middle + 1..], bounds, found);
    }
}
