//! The page behind nginx, under a path of its own.

use std::process::Command;

use serde_json::json;

use super::*;

/// Serves the feed's page under `/fleet/`, and on `tile_port` one picture for every tile.
fn nginx(site: &Site, port: u16, tile_port: u16, upstream: u16) -> Running {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"));
    let configuration = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            {}
            access_log off;
            server {{
                listen 127.0.0.1:{port};
                location /fleet/ {{
                    proxy_pass http://127.0.0.1:{upstream}/;
                    proxy_set_header X-Forwarded-For $remote_addr;
                }}
            }}
            server {{
                listen 127.0.0.1:{tile_port};
                location / {{ empty_gif; }}
            }}
        }}",
        temporary.concat()
    );
    site.write("nginx.conf", configuration);
    let mut command = Command::new("/usr/sbin/nginx");
    command
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(site.path(""));
    site.serve(&mut command, port)
}

#[test]
fn behind_a_reverse_proxy_events_need_the_right_token() {
    let topic = Topic::new(1);
    topic.send_ids(0..10);
    let site = topic.site("");
    let [port, tile_port, upstream] = [(); 3].map(|()| free_port());
    let _proxy = nginx(&site, port, tile_port, upstream);
    let tiles = format!("http://127.0.0.1:{tile_port}/{{z}}/{{x}}/{{y}}.gif?key=private");
    let arguments = format!(
        "run feed.toml --from-start --http {upstream} --map-tiles {tiles} --map-attribution <i>Streets"
    );

    // nginx connects from loopback and names loopback as the host, whoever its client is.
    let running = site.start(&arguments);
    running.await_events(10);
    let mut browser = Browser::open(&site, &format!("http://127.0.0.1:{port}/fleet/"));
    browser.await_text("#empty", "GEOSLUICE_HTTP_TOKEN");
    assert_eq!(http(port, "GET /fleet/fences/0", "").0, 403);
    assert!(!http(port, "GET /fleet/status", "").1.contains("private"));
    running.stop().expect(0);
    browser.await_state("error", "(HTTP 502)");

    let _running = site.spawn(
        site.command(&arguments)
            .env("GEOSLUICE_HTTP_TOKEN", "sésame✓"),
        None,
    );
    browser.await_text("#empty", "Enter the token");
    browser.enter("#token", "wrong");
    browser.await_text("#refusal", "The token was refused.");
    browser.enter("#token", "sésame✓");
    browser.await_text("#count", "10 tracks");

    browser.evaluate("window.isOld = true");
    browser.call("Page.reload", json!({}));
    browser
        .await_true("!window.isOld && $('#count').innerText == '10 tracks' && $('#login').hidden");
    browser.await_true("$('img.leaflet-tile-loaded').naturalWidth == 1");
    browser.await_text(".leaflet-control-attribution", "<i>Streets");
}
