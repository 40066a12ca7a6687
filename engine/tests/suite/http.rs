use std::process::{Command, Stdio};

use crate::support::*;

#[test]
fn prometheus_accepts_the_metrics_and_they_count_what_was_sent() {
    let topic = Topic::new(2);
    topic.send_ids(0..500);
    topic.send(["bad", "1,east,1", "", "id,x,y"]);
    let site = topic.site("");
    let running = site.start("run feed.toml --http 0");
    let port = running.http_port();
    let bytes = (0..500).map(|id| record(id).len()).sum::<usize>() + 17;
    let lines = [
        "events_total{} 500".into(),
        format!("bytes_total{{}} {bytes}"),
        r#"rejects_total{,cause="value"} 1"#.into(),
        r#"rejects_total{,cause="field_count"} 1"#.into(),
        r#"skipped_records_total{,kind="blank"} 1"#.into(),
        r#"skipped_records_total{,kind="header"} 1"#.into(),
        format!(r#"lag{{,topic="{}",partition="1"}} 0"#, topic.name),
        "latency_seconds_count{} 500".into(),
    ];
    let lines = lines.map(|line| {
        format!(
            "\ngeosluice_{}\n",
            line.replace('{', &format!("{{feed=\"{}\"", topic.name))
        )
    });
    running.wait_until("all is counted", || {
        lines
            .iter()
            .all(|line| http(port, "GET /metrics", "").1.contains(line))
    });
    let _idle: Vec<_> = (0..100)
        .map(|_| std::net::TcpStream::connect(("127.0.0.1", port)).unwrap())
        .collect();
    site.write("metrics", http(port, "GET /metrics", "").1);
    output(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(site.path("metrics")).unwrap()),
    );
    assert_eq!(
        [
            "GET /healthz",
            "GET /readyz",
            "POST /status",
            "GET /../feed.toml"
        ]
        .map(|request| http(port, request, "").0),
        [200, 200, 405, 404]
    );
}

#[test]
fn a_stuck_feed_is_neither_ready_nor_healthy() {
    let topic = Topic::new(1);
    topic.send_ids(0..50_000);
    let site = topic.site("");
    let mut running = site.spawn(
        &mut site.command("run feed.toml --http 0"),
        Some(Stdio::piped()),
    );
    let port = running.http_port();
    let mut pipe = running.child.stdout.take().unwrap();
    running.wait_until("it is unhealthy", || {
        http(port, "GET /healthz", "")
            .1
            .contains("the sink does not answer")
    });
    assert_eq!(http(port, "GET /readyz", "").0, 503);
    std::thread::spawn(move || std::io::copy(&mut pipe, &mut std::io::sink()));
    running.wait_until("it has recovered", || {
        http(port, "GET /readyz", "").0 == 200
    });
}

#[test]
fn event_data_needs_loopback_and_its_name_or_else_the_token() {
    let topic = Topic::new(1);
    topic.send(["confidential"]);
    let site = topic.site("");
    let bearer = "Authorization: Bearer sesame\r\n";
    for (address, token, refused, allowed) in [
        ("0", "", "Host: localhost.example\r\n", Some("")),
        (
            "0.0.0.0:0",
            "sesame",
            "Authorization: Bearer \r\n",
            Some(bearer),
        ),
        ("0.0.0.0:0", "", "", None),
    ] {
        let running = site.spawn(
            site.command("run feed.toml --from-start --http")
                .arg(address)
                .env("GEOSLUICE_HTTP_TOKEN", token),
            None,
        );
        let port = running.http_port();
        running.wait_until("it has rejected", || {
            http(port, "GET /status", refused)
                .1
                .contains("\"rejects\":1")
        });
        let sees = |headers| {
            (
                http(port, "GET /status", headers)
                    .1
                    .contains("confidential"),
                http(port, "GET /tracks/0", headers).0,
            )
        };
        assert_eq!(
            (sees(refused), http(port, "GET /metrics", refused).0),
            ((false, 403), 200)
        );
        assert!(allowed.is_none_or(|headers| sees(headers) == (true, 200)));
        // With its port, as the broker's address is also on loopback.
        let host = if address == "0" {
            "127.0.0.1"
        } else {
            "0.0.0.0"
        };
        running.stop().expect(0).says(&format!("{host}:{port}"));
    }
}
