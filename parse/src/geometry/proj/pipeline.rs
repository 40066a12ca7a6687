//! Runs one coordinate operation on points.
//!
//! Each pipeline has a PROJ context of its own, so running it needs no lock. Points go in and come
//! out in the axis order and the units of the systems' definitions.

use std::cell::OnceCell;
use std::ffi::CString;
use std::ptr::NonNull;
use std::sync::Arc;

use proj_sys as sys;

use super::{ProjContext, ProjObject};

/// An operation that is set up at its first use. So the many that a feed never needs cost little,
/// and hold no file open.
pub struct Pipeline {
    definition: Arc<CString>,
    instance: OnceCell<Option<PipelineInstance>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PipelineError {
    /// The point lies outside a projection's domain or a grid.
    Outside,
    /// The operation cannot run, as when its grid file has been removed.
    Broken,
}

struct PipelineInstance {
    raw: NonNull<sys::PJ>,
    /// Fields are dropped after `drop` has run, so it outlives `raw`.
    _context: ProjContext,
}

// SAFETY: the object moves with its context, which nothing else uses, and it is not `Sync`.
unsafe impl Send for PipelineInstance {}

impl Pipeline {
    pub fn new(operation: &ProjObject) -> Option<Self> {
        Some(Self {
            definition: Arc::new(CString::new(operation.proj_string()?).ok()?),
            instance: OnceCell::new(),
        })
    }

    /// PROJ's name for what each step does, such as `tmerc` or `helmert`.
    pub fn steps(&self) -> impl Iterator<Item = &str> {
        let words = self.definition.to_str().unwrap_or_default().split(' ');
        words
            .filter_map(|word| word.strip_prefix("+proj="))
            .filter(|&step| step != "pipeline")
    }

    pub fn can_run(&self) -> bool {
        self.instance().is_some()
    }

    pub fn forward(&self, point: [f64; 2]) -> Result<[f64; 2], PipelineError> {
        self.run(sys::PJ_DIRECTION_PJ_FWD, point)
    }

    pub fn inverse(&self, point: [f64; 2]) -> Result<[f64; 2], PipelineError> {
        self.run(sys::PJ_DIRECTION_PJ_INV, point)
    }

    fn instance(&self) -> Option<&PipelineInstance> {
        let create = || {
            let context = ProjContext::new();
            // SAFETY: the context and the text are live.
            let raw = unsafe { sys::proj_create(context.raw(), self.definition.as_ptr()) };
            Some(PipelineInstance {
                raw: NonNull::new(raw)?,
                _context: context,
            })
        };
        self.instance.get_or_init(create).as_ref()
    }

    fn run(
        &self,
        direction: sys::PJ_DIRECTION,
        point: [f64; 2],
    ) -> Result<[f64; 2], PipelineError> {
        let raw = self.instance().ok_or(PipelineError::Broken)?.raw.as_ptr();
        // To PROJ, an infinite time means none. A time-dependent shift then uses its own epoch.
        let coordinate = sys::PJ_COORD {
            v: [point[0], point[1], 0.0, f64::INFINITY],
        };
        // SAFETY: the object is live, and only this thread uses it. Every member of the union is
        // plain numbers.
        let [x, y, ..] = unsafe { sys::proj_trans(raw, direction, coordinate).v };
        if x.is_finite() && y.is_finite() {
            return Ok([x, y]);
        }
        // SAFETY: as above.
        let error = unsafe { sys::proj_errno_reset(raw) };
        if error as u32 == sys::PROJ_ERR_INVALID_OP_FILE_NOT_FOUND_OR_INVALID {
            return Err(PipelineError::Broken);
        }
        Err(PipelineError::Outside)
    }
}

/// A copy is set up anew, so that it can go to another thread.
impl Clone for Pipeline {
    fn clone(&self) -> Self {
        Self {
            definition: Arc::clone(&self.definition),
            instance: OnceCell::new(),
        }
    }
}

impl Drop for PipelineInstance {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and its context is still live.
        unsafe { sys::proj_destroy(self.raw.as_ptr()) };
    }
}
