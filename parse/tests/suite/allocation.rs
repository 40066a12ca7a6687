#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use geosluice_parse::{Decoder, Settings, Slab};

use crate::support::settings;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises pass through.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn nothing_is_allocated_per_record() {
    let fields = "id:string t:timestamp x:double y:double ok:boolean";
    let geometry = "[geometry]\nx = 'x'\ny = 'y'";
    assert_few_allocations(&settings(geometry, fields), |n| {
        format!("\"v\"\"{n}\",2020-01-01T00:00:00,1.{n},2e-1,yes").into_bytes()
    });

    let json = format!("{geometry}\n[format]\ntype = 'json'");
    assert_few_allocations(&settings(&json, fields), |n| {
        let mut members = [
            r#""id":"v\"\u00e9""#,
            r#""x":1.5"#,
            r#""y":2"#,
            r#""ok":true"#,
        ];
        fastrand::Rng::with_seed(n.into()).shuffle(&mut members);
        format!("{{{}}}", members.join(",")).into_bytes()
    });

    let types = ["id string", "t string", "x double", "y int", "ok boolean"];
    let members =
        types.map(|member| format!(r#"{{"name":"{}"}}"#, member.replace(' ', r#"","type":""#)));
    let schema = format!(
        r#"{{"type":"record","name":"R","fields":[{}]}}"#,
        members.join(",")
    );
    let avro = format!("{geometry}\n[format]\ntype = 'avro'\nschema = '{schema}'");
    assert_few_allocations(&settings(&avro, fields), |n| {
        let x = (f64::from(n) / 100.0).to_le_bytes();
        [&b"\x02v\x262020-01-01T00:00:00"[..], &x, b"\x02\x01"].concat()
    });
}

fn assert_few_allocations(settings: &Settings, message: impl Fn(u32) -> Vec<u8>) {
    let mut decoder = Decoder::new(settings).unwrap();
    let mut slab = Slab::default();
    (0..5000).for_each(|n| slab.push(&message(n)));
    let mut decode = || {
        let before = ALLOCATIONS.get();
        let mut events = 0;
        let count = |decoded: geosluice_parse::Decoded| {
            events += decoded.events.num_rows();
            Ok::<_, ()>(())
        };
        decoder.decode(&mut slab, count).unwrap();
        (events, ALLOCATIONS.get() - before)
    };
    decode();
    let (events, allocations) = decode();
    assert_eq!(events, 5000);
    assert!(allocations < 200, "{allocations} allocations");
}
