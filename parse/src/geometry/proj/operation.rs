//! Asks PROJ for the operations between two reference systems, and reads what it knows of each.

use std::ptr;

use proj_sys::{
    self as sys, PROJ_CRS_EXTENT_USE_PJ_CRS_EXTENT_NONE as ANY_AREA,
    PROJ_GRID_AVAILABILITY_USE_PROJ_GRID_AVAILABILITY_DISCARD_OPERATION_IF_MISSING_GRID as DISCARD_IF_MISSING_GRID,
    PROJ_GRID_AVAILABILITY_USE_PROJ_GRID_AVAILABILITY_IGNORED as GRIDS_IGNORED,
    PROJ_GRID_AVAILABILITY_USE_PROJ_GRID_AVAILABILITY_KNOWN_AVAILABLE as KNOWN_GRIDS_AVAILABLE,
    PROJ_SPATIAL_CRITERION_PROJ_SPATIAL_CRITERION_PARTIAL_INTERSECTION as PARTIAL_INTERSECTION,
};

use super::{ProjObject, copy_string};
use crate::geometry::area::Area;

/// Which operations a search returns.
#[derive(Clone, Copy, PartialEq)]
pub enum OperationSearch {
    /// Those that need no grid, or installed ones.
    InstalledGrids,
    /// Also those whose grids could be installed.
    PublishedGrids,
    /// Also superseded ones, and those for other areas. What is installed makes no difference.
    Everything,
}

/// A file of datum shifts that an operation reads.
#[derive(Debug, Clone)]
pub struct Grid {
    pub name: String,
    /// It is `None` if the grid is not installed.
    pub path: Option<String>,
}

impl ProjObject<'_> {
    /// The operations for any part of the area that both systems cover, in PROJ's order of
    /// preference.
    pub fn operations_to(&self, target: &Self, search: OperationSearch) -> Vec<Self> {
        let context = self.context.raw();
        let grids = match search {
            OperationSearch::InstalledGrids => DISCARD_IF_MISSING_GRID,
            OperationSearch::PublishedGrids => KNOWN_GRIDS_AVAILABLE,
            OperationSearch::Everything => GRIDS_IGNORED,
        };
        // SAFETY: both objects and the context are live. The options are not null, and are freed
        // after their last use. The list is ours.
        unsafe {
            let options = sys::proj_create_operation_factory_context(context, ptr::null());
            if options.is_null() {
                return Vec::new();
            }
            sys::proj_operation_factory_context_set_spatial_criterion(
                context,
                options,
                PARTIAL_INTERSECTION,
            );
            sys::proj_operation_factory_context_set_grid_availability_use(context, options, grids);
            if search == OperationSearch::Everything {
                sys::proj_operation_factory_context_set_discard_superseded(context, options, 0);
                sys::proj_operation_factory_context_set_crs_extent_use(context, options, ANY_AREA);
            }
            let list = sys::proj_create_operations(context, self.raw(), target.raw(), options);
            sys::proj_operation_factory_context_destroy(options);
            self.context.adopt_list(list)
        }
    }

    /// Whether it takes two datums for the same, for lack of a shift between them.
    pub fn is_ballpark(&self) -> bool {
        let context = self.context.raw();
        // SAFETY: the object and its context are live.
        unsafe { sys::proj_coordoperation_has_ballpark_transformation(context, self.raw()) != 0 }
    }

    /// Its published accuracy in metres, if it has one.
    pub fn accuracy(&self) -> Option<f64> {
        // SAFETY: the object is live.
        if unsafe { sys::proj_get_type(self.raw()) } == sys::PJ_TYPE_PJ_TYPE_CONVERSION {
            // A projection is exact by definition, so none has a published accuracy.
            return Some(0.0);
        }
        // SAFETY: the object and its context are live.
        let metres =
            unsafe { sys::proj_coordoperation_get_accuracy(self.context.raw(), self.raw()) };
        if metres < 0.0 {
            return None;
        }
        Some(metres)
    }

    /// Where an operation or a system is meant to be used, and that area's name.
    pub fn area_of_use(&self) -> Option<(Area, String)> {
        let mut area = Area::WORLD;
        let mut name = ptr::null();
        // SAFETY: the object, which owns the string, and its context are live.
        let found = unsafe {
            sys::proj_get_area_of_use(
                self.context.raw(),
                self.raw(),
                &mut area.west,
                &mut area.south,
                &mut area.east,
                &mut area.north,
                &mut name,
            )
        };
        // An area that has only a name has -1000 for its edges.
        if found == 0 || area.west == -1000.0 {
            return None;
        }
        // SAFETY: as above.
        Some((area, unsafe { copy_string(name) }))
    }

    pub fn grids(&self) -> Vec<Grid> {
        let context = self.context.raw();
        // SAFETY: the object and its context are live.
        let count = unsafe { sys::proj_coordoperation_get_grid_used_count(context, self.raw()) };
        let mut grids = Vec::new();
        for index in 0..count {
            let mut name = ptr::null();
            let mut path = ptr::null();
            // SAFETY: the object is live, the index is in range, and an output may be null.
            unsafe {
                sys::proj_coordoperation_get_grid_used(
                    context,
                    self.raw(),
                    index,
                    &mut name,
                    &mut path,
                    ptr::null_mut(),
                    ptr::null_mut(),
                    ptr::null_mut(),
                    ptr::null_mut(),
                    ptr::null_mut(),
                );
            }
            // SAFETY: the object, which owns the string, is live.
            let name = unsafe { copy_string(name) };
            // SAFETY: as above.
            let path = unsafe { copy_string(path) };
            // The grid `null` is built in, and shifts nothing.
            if name.trim_start_matches('@') != "null" {
                let path = if path.is_empty() { None } else { Some(path) };
                grids.push(Grid { name, path });
            }
        }
        grids
    }
}
