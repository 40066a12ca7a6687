//! Undoes the quantization of Esri JSON.
//!
//! A geometry with a `transform` writes its positions as whole steps on a grid. The transform gives
//! the grid's origin and the size of a step.

use serde_json::{Value, json};

use super::Position;
use crate::value::ValueError;

const FAULTY: ValueError = "is quantized by a transform that cannot be read; the transform \
                            needs scale, translate, and an originPosition of upperLeft or \
                            lowerLeft";

#[derive(Clone, Copy)]
pub(crate) struct Quantization {
    /// The size of a step along x, y and z. That of y is negative where rows count from the top.
    scale: [f64; 3],
    /// The coordinates of the grid's origin.
    translate: [f64; 3],
}

/// Reads the numbers for x, y and z, of which z may be left out. A fourth, for measures, is
/// ignored.
fn read_xyz(list: &Value) -> Result<[f64; 3], ValueError> {
    let number = |axis: usize| list[axis].as_f64().ok_or(FAULTY);
    let z = if list[2].is_null() { 0.0 } else { number(2)? };
    Ok([number(0)?, number(1)?, z])
}

impl Quantization {
    pub fn from_json(transform: &Value) -> Result<Self, ValueError> {
        let mut scale = read_xyz(&transform["scale"])?;
        let mut translate = read_xyz(&transform["translate"])?;
        if scale[0] == 0.0 || scale[1] == 0.0 {
            return Err(FAULTY);
        }
        // Heights that have no scale are not quantized.
        if scale[2] == 0.0 {
            scale[2] = 1.0;
            translate[2] = 0.0;
        }
        let origin = &transform["originPosition"];
        if origin.is_null() || origin == "upperLeft" || origin == "upper-left" {
            scale[1] = -scale[1];
        } else if origin != "lowerLeft" && origin != "lower-left" {
            return Err(FAULTY);
        }
        Ok(Self { scale, translate })
    }

    pub fn to_json(self) -> Value {
        json!({ "originPosition": "lowerLeft", "scale": self.scale, "translate": self.translate })
    }

    /// Turns a path, a ring or a multipoint's points into coordinates.
    ///
    /// Each x and y counts from the position before it, and the first from the origin. Each z
    /// counts from the origin.
    pub(super) fn apply(&self, positions: &mut [Position]) -> Result<(), ValueError> {
        let mut steps = [0.0; 3];
        for position in positions {
            steps[0] += position[0];
            steps[1] += position[1];
            steps[2] = position[2];
            *position =
                std::array::from_fn(|axis| self.translate[axis] + steps[axis] * self.scale[axis]);
            if position.iter().any(|number| number.is_infinite()) {
                return Err(
                    "has a coordinate that overflows a double once its transform is applied",
                );
            }
        }
        Ok(())
    }
}
