//! Puts one large buffer on huge pages, so that reading it at random does not miss the TLB each time.
//!
//! The allocator turns huge pages off for the whole process, since they would swell its many small heaps.
#![allow(unsafe_code)]

use std::sync::Mutex;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// It does nothing before Linux 6.1, or where no huge page is free.
pub fn back_with_huge_pages<T>(items: &[T]) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

    let skipped = items.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let start = items.as_ptr().wrapping_byte_add(skipped);
    let len = size_of_val(items).saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if len == 0 {
        return;
    }
    let _guard = ONE_AT_A_TIME.lock().unwrap();
    let none: libc::c_ulong = 0;
    // SAFETY: these calls change only how the kernel stores pages, and not what they hold. The range is within `items`.
    unsafe {
        let were_off = libc::prctl(libc::PR_GET_THP_DISABLE, none, none, none, none) > 0;
        libc::prctl(libc::PR_SET_THP_DISABLE, none, none, none, none);
        libc::madvise(start.cast_mut().cast(), len, libc::MADV_COLLAPSE);
        libc::prctl(
            libc::PR_SET_THP_DISABLE,
            libc::c_ulong::from(were_off),
            none,
            none,
            none,
        );
    }
}
