//! The status page in headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

struct Browser {
    running: Running,
    answers: BufReader<ChildStdout>,
    session: Value,
}

impl Browser {
    fn open(site: &Site, url: &str) -> Self {
        let flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe --window-size=1200,800";
        let mut command = Command::new("bash");
        command
            .args([
                "-c",
                r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#,
                "-",
            ])
            .args(flags.split_whitespace());
        command
            .arg(format!(
                "--user-data-dir={}",
                site.path("profile").display()
            ))
            .stdin(Stdio::piped());
        let mut running = site.spawn(&mut command, Some(Stdio::piped()));
        let mut browser = Self {
            answers: BufReader::new(running.child.stdout.take().unwrap()),
            running,
            session: "".into(),
        };
        let target = browser.call("Target.createTarget", json!({ "url": url }))["targetId"].take();
        browser.session = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        )["sessionId"]
            .take();
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({ "id": 1, "method": method, "params": params, "sessionId": self.session });
        write!(self.running.child.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        let mut messages = (&mut self.answers)
            .split(0)
            .map(|bytes| serde_json::from_slice::<Value>(&bytes.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let expression = format!("import('/page.js').then(({{ atlas }}) => {expression})");
        self.call(
            "Runtime.evaluate",
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true }),
        )["result"]["value"]
            .take()
    }
}

#[test]
fn tracks_move_and_a_hostile_field_is_text() {
    const HOSTILE: &str = "<img src=x onerror=document.title=1><script>document.title=1</script>";
    let topic = Topic::new(1);
    topic.send([format!(
        "1,0,0,{HOSTILE}\n2,1000000,1000000,b\n{HOSTILE},1,1,c"
    )]);
    let definition = DEFINITION.replace("}]", "}, { name = '<b>note', type = 'string' }]");
    let site = Site::with_feed(&(topic.feed("") + &definition + "spatial_reference = 3857"));
    let running = site.start("run feed.toml --http 0");
    let mut browser = Browser::open(&site, &format!("http://127.0.0.1:{}/", running.http_port()));
    let place = "atlas.pixel(atlas.tracks.find(({ id }) => id == 1))";
    eventually("the tracks are drawn", || {
        browser.evaluate("atlas.tracks.length") == 2
    });
    let before = browser.evaluate(place);
    topic.send([format!("1,500000,500000,{HOSTILE}")]);
    eventually("the track has moved", || browser.evaluate(place) != before);
    let colour = browser.evaluate(&format!(
        "[...atlas.canvas.getContext('2d').getImageData(...{place}, 1, 1).data]"
    ));
    assert_eq!(colour, json!([0x4F, 0xD1, 0xC5, 0xFF]));

    let spot = browser.evaluate(place);
    let top = browser.evaluate("atlas.canvas.getBoundingClientRect().top");
    for kind in ["mousePressed", "mouseReleased"] {
        let y = spot[1].as_f64().unwrap() + top.as_f64().unwrap();
        browser.call(
            "Input.dispatchMouseEvent",
            json!({ "type": kind, "x": spot[0], "y": y, "button": "left", "clickCount": 1 }),
        );
    }
    for part in ["track", "rejects"] {
        assert!(
            browser
                .evaluate(&format!("document.getElementById('{part}').innerText"))
                .as_str()
                .unwrap()
                .contains(HOSTILE),
            "{part}"
        );
    }
    let sinks = browser.evaluate("document.getElementById('sinks').innerText");
    assert!(sinks.as_str().unwrap().starts_with("stdout"), "{sinks}");
    assert_eq!(
        browser.evaluate(
            "[document.title, document.querySelectorAll('body img, body script, td b').length]"
        ),
        json!(["geosluice", 0])
    );
}
