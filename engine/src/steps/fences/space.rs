//! Distances between points, segments and boxes in three dimensions.

pub type Vector = [f64; 3];

fn minus(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [
        a[1] * b[2] - a[2] * b[1],
        a[2] * b[0] - a[0] * b[2],
        a[0] * b[1] - a[1] * b[0],
    ]
}

pub fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

pub fn distance(a: Vector, b: Vector) -> f64 {
    length(minus(a, b))
}

/// The point that is a `share` of the way along a segment.
pub fn along([from, to]: [Vector; 2], share: f64) -> Vector {
    [0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * share)
}

fn distance_to_segment(point: Vector, segment: [Vector; 2]) -> f64 {
    let [from, to] = segment;
    if from == to {
        return distance(point, from);
    }
    let direction = minus(to, from);
    let share = dot(minus(point, from), direction) / dot(direction, direction);
    distance(point, along(segment, share.clamp(0.0, 1.0)))
}

pub fn distance_between_segments(first: [Vector; 2], second: [Vector; 2]) -> f64 {
    let mut least = distance_to_segment(first[0], second);
    if first[0] == first[1] {
        return least;
    }
    least = least.min(distance_to_segment(first[1], second));
    least = least.min(distance_to_segment(second[0], first));
    least = least.min(distance_to_segment(second[1], first));
    // Unless an end is nearest, the nearest point is where the endless lines come closest.
    let direction = minus(second[1], second[0]);
    let normal = cross(minus(first[1], first[0]), direction);
    let share = dot(cross(minus(second[0], first[0]), direction), normal) / dot(normal, normal);
    if (0.0..=1.0).contains(&share) {
        least = least.min(distance_to_segment(along(first, share), second));
    }
    least
}

/// A box whose sides are parallel to the axes.
#[derive(Clone, Copy)]
pub struct Cuboid {
    pub min: Vector,
    pub max: Vector,
}

impl Cuboid {
    pub fn around([from, to]: [Vector; 2], padding: f64) -> Self {
        Self {
            min: [0, 1, 2].map(|axis| from[axis].min(to[axis]) - padding),
            max: [0, 1, 2].map(|axis| from[axis].max(to[axis]) + padding),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            min: [0, 1, 2].map(|axis| self.min[axis].min(other.min[axis])),
            max: [0, 1, 2].map(|axis| self.max[axis].max(other.max[axis])),
        }
    }

    pub fn distance_to(&self, other: &Self) -> f64 {
        length([0, 1, 2].map(|axis| {
            let gap = (self.min[axis] - other.max[axis]).max(other.min[axis] - self.max[axis]);
            gap.max(0.0)
        }))
    }

    pub fn centre(&self) -> Vector {
        along([self.min, self.max], 0.5)
    }

    pub fn diagonal(&self) -> f64 {
        distance(self.min, self.max)
    }

    pub fn longest_axis(&self) -> usize {
        let sides = minus(self.max, self.min);
        let longest = (0..3).max_by(|&a, &b| sides[a].total_cmp(&sides[b]));
        longest.expect("there are three axes")
    }
}
