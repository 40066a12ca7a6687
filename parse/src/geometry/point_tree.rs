//! Finds the points within a box quickly, with a k-d tree that is built once.

use super::bounds::Bounds;

struct TreeNode {
    point: [f64; 2],
    /// Its index among the points that the tree was made of.
    index: usize,
    /// The axis along which it divides the nodes before it from those after it.
    axis: usize,
}

/// The tree needs no pointers: the middle node is the root, and each half is a tree again.
pub(super) struct PointTree(Vec<TreeNode>);

impl PointTree {
    pub fn new(points: impl Iterator<Item = [f64; 2]>) -> Self {
        let mut nodes = Vec::new();
        for (index, point) in points.enumerate() {
            nodes.push(TreeNode {
                point,
                index,
                axis: 0,
            });
        }
        build(&mut nodes);
        Self(nodes)
    }

    /// The indexes of the points within `bounds`.
    pub fn within(&self, bounds: &Bounds) -> Vec<usize> {
        let mut found = Vec::new();
        search(&self.0, bounds, &mut found);
        found
    }
}

fn build(nodes: &mut [TreeNode]) {
    if nodes.len() < 2 {
        return;
    }
    // The longer side is divided. Alternating the axes would waste half the levels on points that
    // lie in a row.
    let Bounds { min, max } = Bounds::around(nodes.iter().map(|node| node.point));
    let is_tall = max[1] - min[1] > max[0] - min[0];
    let axis = if is_tall { 1 } else { 0 };
    let (before, root, after) = nodes.select_nth_unstable_by(nodes.len() / 2, |a, b| {
        a.point[axis].total_cmp(&b.point[axis])
    });
    root.axis = axis;
    build(before);
    build(after);
}

fn search(nodes: &[TreeNode], bounds: &Bounds, found: &mut Vec<usize>) {
    let middle = nodes.len() / 2;
    let Some(root) = nodes.get(middle) else {
        return;
    };
    if bounds.contains(root.point) {
        found.push(root.index);
    }
    if bounds.min[root.axis] <= root.point[root.axis] {
        search(&nodes[..middle], bounds, found);
    }
    if root.point[root.axis] <= bounds.max[root.axis] {
        search(&nodes[middle + 1..], bounds, found);
    }
}
