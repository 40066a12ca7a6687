//! Owns one of PROJ's objects, and reads the properties of reference systems and their parts.
//!
//! PROJ has one C type for systems, datums, ellipsoids and operations. Each of its functions that
//! is called here checks what the object is, and returns null for a wrong one, which becomes
//! `None`. The strings that it returns belong to the object.

use std::ptr::{self, NonNull};

use proj_sys as sys;

use super::{ProjContext, copy_string};

pub struct ProjObject<'c> {
    pub(super) context: &'c ProjContext,
    raw: NonNull<sys::PJ>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CrsKind {
    Geographic,
    Projected,
    /// A horizontal and a vertical system.
    Compound,
    /// A system with a datum shift of its own, such as TOWGS84.
    Bound,
    Other,
}

#[derive(PartialEq)]
pub struct Axis {
    pub name: String,
    pub direction: String,
    /// The size of its unit, in metres or radians.
    pub unit: f64,
}

/// A function of PROJ's that returns a part of an object, or a variant of it, as a new object.
type Getter = unsafe extern "C" fn(*mut sys::PJ_CONTEXT, *const sys::PJ) -> *mut sys::PJ;

impl ProjContext {
    /// Takes ownership of an object that PROJ has returned.
    ///
    /// # Safety
    /// `raw` is null, or an object of this context that has no other owner.
    pub(super) unsafe fn adopt(&self, raw: *mut sys::PJ) -> Option<ProjObject<'_>> {
        NonNull::new(raw).map(|raw| ProjObject { context: self, raw })
    }

    /// Takes the objects out of a list that PROJ has returned, and frees it.
    ///
    /// # Safety
    /// `list` is null, or a list that has no other owner.
    pub(super) unsafe fn adopt_list(&self, list: *mut sys::PJ_OBJ_LIST) -> Vec<ProjObject<'_>> {
        if list.is_null() {
            return Vec::new();
        }
        // SAFETY: the indexes are in range, and each gives a new object, which outlives the list.
        unsafe {
            let objects = (0..sys::proj_list_get_count(list))
                .filter_map(|index| self.adopt(sys::proj_list_get(self.raw(), list, index)))
                .collect();
            sys::proj_list_destroy(list);
            objects
        }
    }
}

impl ProjObject<'_> {
    pub(super) fn raw(&self) -> *mut sys::PJ {
        self.raw.as_ptr()
    }

    fn get(&self, getter: Getter) -> Option<Self> {
        // SAFETY: the object and its context are live. Each getter of this file returns a new
        // object.
        unsafe { self.context.adopt(getter(self.context.raw(), self.raw())) }
    }

    pub fn kind(&self) -> CrsKind {
        // SAFETY: the object is live.
        match unsafe { sys::proj_get_type(self.raw()) } {
            sys::PJ_TYPE_PJ_TYPE_GEOGRAPHIC_2D_CRS | sys::PJ_TYPE_PJ_TYPE_GEOGRAPHIC_3D_CRS => {
                CrsKind::Geographic
            }
            sys::PJ_TYPE_PJ_TYPE_PROJECTED_CRS | sys::PJ_TYPE_PJ_TYPE_DERIVED_PROJECTED_CRS => {
                CrsKind::Projected
            }
            sys::PJ_TYPE_PJ_TYPE_COMPOUND_CRS => CrsKind::Compound,
            sys::PJ_TYPE_PJ_TYPE_BOUND_CRS => CrsKind::Bound,
            _ => CrsKind::Other,
        }
    }

    pub fn name(&self) -> String {
        // SAFETY: the object, which owns the string, is live.
        unsafe { copy_string(sys::proj_get_name(self.raw())) }
    }

    /// Its authority, and its code if that is a number.
    pub fn id(&self) -> Option<(String, u32)> {
        // SAFETY: the object, which owns the string, is live.
        let authority = unsafe { copy_string(sys::proj_get_id_auth_name(self.raw(), 0)) };
        // SAFETY: as above.
        let code = unsafe { copy_string(sys::proj_get_id_code(self.raw(), 0)) };
        Some((authority, code.parse().ok()?))
    }

    pub fn is_deprecated(&self) -> bool {
        // SAFETY: the object is live.
        unsafe { sys::proj_is_deprecated(self.raw()) != 0 }
    }

    /// The systems that replace a deprecated one.
    pub fn replacements(&self) -> Vec<Self> {
        // SAFETY: the object and its context are live, and the list is ours.
        unsafe {
            let list = sys::proj_get_non_deprecated(self.context.raw(), self.raw());
            self.context.adopt_list(list)
        }
    }

    /// Whether they mean the same, but for the order of latitude and longitude.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let criterion = sys::PJ_COMPARISON_CRITERION_PJ_COMP_EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS;
        let context = self.context.raw();
        // SAFETY: both objects and the context are live.
        unsafe {
            sys::proj_is_equivalent_to_with_ctx(context, self.raw(), other.raw(), criterion) != 0
        }
    }

    /// Its definition in the form `+proj=utm +zone=32`.
    pub fn proj_string(&self) -> Option<String> {
        let version = sys::PJ_PROJ_STRING_TYPE_PJ_PROJ_5;
        let context = self.context.raw();
        // SAFETY: the object, which owns the string until the next such call, is live.
        let text = unsafe {
            copy_string(sys::proj_as_proj_string(
                context,
                self.raw(),
                version,
                ptr::null(),
            ))
        };
        if text.is_empty() {
            return None;
        }
        Some(text)
    }

    /// Its definition in PROJ's JSON, or an empty string if it has none.
    pub fn projjson(&self) -> String {
        // SAFETY: the object, which owns the string until the next such call, is live.
        unsafe {
            copy_string(sys::proj_as_projjson(
                self.context.raw(),
                self.raw(),
                ptr::null(),
            ))
        }
    }

    /// A system without its heights.
    pub fn to_2d(&self) -> Option<Self> {
        // SAFETY: the object and its context are live, and the result is ours.
        unsafe {
            let flat = sys::proj_crs_demote_to_2D(self.context.raw(), ptr::null(), self.raw());
            self.context.adopt(flat)
        }
    }

    /// One of the systems of a compound one.
    pub fn component(&self, index: u8) -> Option<Self> {
        // SAFETY: the object and its context are live, PROJ checks the index, and the result is
        // ours.
        unsafe {
            let part = sys::proj_crs_get_sub_crs(self.context.raw(), self.raw(), index.into());
            self.context.adopt(part)
        }
    }

    /// What a projected, derived or bound system is built on.
    pub fn base(&self) -> Option<Self> {
        self.get(sys::proj_get_source_crs)
    }

    /// The system without a datum shift of its own.
    pub fn unbound(&self) -> Option<Self> {
        if self.kind() == CrsKind::Bound {
            return self.base();
        }
        self.get(sys::proj_clone)
    }

    /// The system with its axes in the order of GIS software: longitude or easting first.
    pub fn in_gis_order(&self) -> Option<Self> {
        self.get(sys::proj_normalize_for_visualization)
    }

    pub fn datum(&self) -> Option<Self> {
        self.get(sys::proj_crs_get_geodetic_crs)?
            .get(sys::proj_crs_get_datum_forced)
    }

    /// The semi-major and the semi-minor axis of its ellipsoid, in metres.
    pub fn ellipsoid(&self) -> Option<[f64; 2]> {
        let ellipsoid = self.get(sys::proj_get_ellipsoid)?;
        let mut major = 0.0;
        let mut minor = 0.0;
        // SAFETY: the object and its context are live, and an output may be null.
        let found = unsafe {
            sys::proj_ellipsoid_get_parameters(
                self.context.raw(),
                ellipsoid.raw(),
                &mut major,
                &mut minor,
                ptr::null_mut(),
                ptr::null_mut(),
            )
        };
        if found == 0 {
            return None;
        }
        Some([major, minor])
    }

    /// The longitude of its prime meridian, in degrees east of Greenwich.
    pub fn prime_meridian(&self) -> Option<f64> {
        let meridian = self.get(sys::proj_get_prime_meridian)?;
        let mut longitude = 0.0;
        let mut radians_per_unit = 0.0;
        // SAFETY: the object and its context are live, and an output may be null.
        let found = unsafe {
            sys::proj_prime_meridian_get_parameters(
                self.context.raw(),
                meridian.raw(),
                &mut longitude,
                &mut radians_per_unit,
                ptr::null_mut(),
            )
        };
        if found == 0 {
            return None;
        }
        Some((longitude * radians_per_unit).to_degrees())
    }

    pub fn axis(&self, index: u8) -> Option<Axis> {
        let system = self.get(sys::proj_crs_get_coordinate_system)?;
        let mut name = ptr::null();
        let mut direction = ptr::null();
        let mut unit = 0.0;
        // SAFETY: `system`, which owns the strings, is live. PROJ checks the index, and an output
        // may be null.
        unsafe {
            let found = sys::proj_cs_get_axis_info(
                self.context.raw(),
                system.raw(),
                index.into(),
                &mut name,
                ptr::null_mut(),
                &mut direction,
                &mut unit,
                ptr::null_mut(),
                ptr::null_mut(),
                ptr::null_mut(),
            );
            if found == 0 {
                return None;
            }
            Some(Axis {
                name: copy_string(name),
                direction: copy_string(direction),
                unit,
            })
        }
    }
}

impl Drop for ProjObject<'_> {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and its context is still live.
        unsafe { sys::proj_destroy(self.raw()) };
    }
}
