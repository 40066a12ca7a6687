//! Headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// The rule for the resolver keeps the browser from reaching anything but loopback.
const FLAGS: [&str; 13] = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
    "--window-size=1280,800",
];

pub struct Browser {
    running: Running,
    answers: BufReader<ChildStdout>,
    session: Value,
    /// The last value that was waited for, to explain a failure.
    last_seen: Value,
}

impl Browser {
    pub fn open(site: &Site, url: &str) -> Self {
        let mut command = Command::new("bash");
        command
            .args([
                "-c",
                r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#,
                "-",
            ])
            .args(FLAGS)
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
            last_seen: Value::Null,
        };
        let target = browser.call("Target.createTarget", json!({ "url": url }))["targetId"].take();
        let attach = json!({ "targetId": target, "flatten": true });
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        browser
    }

    pub fn on(site: &Site, running: &Running) -> Self {
        Self::open(site, &format!("http://127.0.0.1:{}/", running.http_port()))
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({ "id": 1, "method": method, "params": params, "sessionId": self.session });
        write!(self.running.child.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        let mut messages = (&mut self.answers)
            .split(0)
            .map(|bytes| serde_json::from_slice::<Value>(&bytes.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    /// The expression may use `map`, which is Leaflet's, and `$` to find an element. It gives null if it throws.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let expression = format!(
            "import('./page.js').then(({{ map: {{ leaflet: map }} }}) => {{
                const $ = (selector) => document.querySelector(selector);
                return {expression};
            }}).catch(() => null)"
        );
        let params =
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    #[track_caller]
    pub fn await_value(&mut self, expression: &str, is_wanted: impl Fn(&Value) -> bool) {
        eventually(expression, || {
            self.last_seen = self.evaluate(expression);
            is_wanted(&self.last_seen)
        });
    }

    #[track_caller]
    pub fn await_true(&mut self, expression: &str) {
        self.await_value(expression, |value| *value == true);
    }

    /// Waits until an element is visible and says `words`.
    #[track_caller]
    pub fn await_text(&mut self, selector: &str, words: &str) {
        let text = format!("$('{selector}').checkVisibility() && $('{selector}').innerText");
        self.await_value(&text, |text| {
            text.as_str().is_some_and(|text| text.contains(words))
        });
    }

    #[track_caller]
    pub fn await_state(&mut self, level: &str, words: &str) {
        self.await_text(&format!("#state[data-level={level}]"), words);
    }

    /// A script's expression for the place's pixel in the window, in the copy of the world that is in view.
    pub fn pixel(longitude: f64, latitude: f64) -> String {
        let turn = format!("360 * Math.round((map.getCenter().lng - {longitude}) / 360)");
        format!(
            "map.latLngToContainerPoint([{latitude}, {longitude} + {turn}]).add($('#map').getBoundingClientRect())"
        )
    }

    /// Waits until the layer of tracks and fences has a colour at a place. Translucent colours are a little off.
    #[track_caller]
    pub fn await_colour(&mut self, longitude: f64, latitude: f64, colour: [i64; 3]) {
        let read = format!(
            "((canvas, pixel) => {{
                const {{ x, y }} = pixel.subtract(canvas.getBoundingClientRect());
                return [...canvas.getContext('2d').getImageData(x, y, 1, 1).data];
            }})($('.leaflet-overlay-pane canvas'), {})",
            Self::pixel(longitude, latitude)
        );
        self.await_value(&read, |found| {
            let is_near = |at: usize| {
                found[at]
                    .as_i64()
                    .is_some_and(|own| (own - colour[at]).abs() < 12)
            };
            (0..3).all(is_near)
        });
    }

    pub fn click_at(&mut self, pixel: &str) {
        let pixel = self.evaluate(pixel);
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": pixel["x"], "y": pixel["y"], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn click(&mut self, selector: &str) {
        let centre = "(({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 }))";
        self.click_at(&format!(
            "{centre}($('{selector}').getBoundingClientRect())"
        ));
    }

    /// Replaces the text of an input, and presses Enter.
    pub fn enter(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "[$('{selector}').focus(), $('{selector}').select()]"
        ));
        self.call("Input.insertText", json!({ "text": text }));
        self.press("Enter", 13, "\r");
    }

    pub fn press(&mut self, key: &str, code: u8, text: &str) {
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub fn choose_feed(&mut self, index: usize) {
        let change = "$('#feed').dispatchEvent(new Event('change'))";
        self.evaluate(&format!("[$('#feed').selectedIndex = {index}, {change}]"));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the page last gave: {}", self.last_seen);
            eprintln!("--- it says:\n{}", self.evaluate("document.body.innerText"));
        }
    }
}
