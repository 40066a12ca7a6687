//! A lake in S3: logins, large files, and servers that fail or do not keep their promises.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

fn file_feed(sink: &str) -> Site {
    let site = Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{sink}{DEFINITION}"
    ));
    site.write("data", record(1));
    site
}

/// Passes requests on to the server, and returns a sink that goes this way. `tamper` gets the start of each request and
/// of its answer, and may give an answer of its own.
fn sink_through_proxy(s3: &S3, tamper: fn(&str, &str) -> Option<&'static str>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let port = s3.port;
    let relay = move |mut client: TcpStream| {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            client.read_exact(&mut byte)?;
            head.extend(byte);
        }
        let head = String::from_utf8(head).unwrap();
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        client.read_exact(&mut body)?;
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        server.write_all(
            head.replace("\r\n\r\n", "\r\nconnection: close\r\n\r\n")
                .as_bytes(),
        )?;
        server.write_all(&body)?;
        let mut answer = Vec::new();
        server.read_to_end(&mut answer)?;
        match tamper(&head, &String::from_utf8_lossy(&answer)) {
            Some(status) => write!(
                client,
                "HTTP/1.1 {status}\r\netag: \"0\"\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            ),
            None => client.write_all(&answer),
        }
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || relay(client));
        }
    });
    s3.sink().replace(&s3.endpoint(), &endpoint)
}

#[test]
fn a_store_that_ignores_the_condition_is_refused_at_the_start() {
    let s3 = S3::start();
    let sink = sink_through_proxy(&s3, |_, answer| {
        answer.starts_with("HTTP/1.1 412").then_some("200 OK")
    });
    let site = file_feed(&sink);
    for command in ["check feed.toml", "run feed.toml"] {
        site.run(command).expect(2).says("ignores conditional puts");
    }
}

#[test]
fn a_put_that_meets_its_own_first_try_commits_once() {
    static LOST_ANSWERS: AtomicUsize = AtomicUsize::new(0);
    let s3 = S3::start();
    let sink = sink_through_proxy(&s3, |request, answer| {
        if !request.contains("if-none-match") || !answer.starts_with("HTTP/1.1 200") {
            return None;
        }
        LOST_ANSWERS.fetch_add(1, Ordering::SeqCst);
        Some("503 Slow Down")
    });
    let ran = file_feed(&sink)
        .run("run feed.toml")
        .expect(0)
        .says("1 events");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    assert!(LOST_ANSWERS.load(Ordering::SeqCst) >= 3);
    assert_eq!(s3.ids(""), [1]);
}

#[test]
fn a_file_that_is_committed_and_not_copied_is_published_later() {
    static FAILED_COPIES: AtomicUsize = AtomicUsize::new(0);
    let s3 = S3::start();
    let sink = sink_through_proxy(&s3, |request, _| {
        let is_before_copy = request.starts_with("HEAD") && request.contains("/staged/");
        if !is_before_copy || FAILED_COPIES.fetch_add(1, Ordering::SeqCst) >= 2 {
            return None;
        }
        Some("400 Bad Request")
    });
    file_feed(&sink)
        .run("run feed.toml")
        .expect(0)
        .says("400 Bad Request");
    assert_eq!(s3.ids(""), [1]);
}

#[test]
fn a_large_file_goes_up_in_parts() {
    const ROWS: i64 = 600_000;
    let s3 = S3::start();
    static PARTS: AtomicUsize = AtomicUsize::new(0);
    let site = file_feed(&sink_through_proxy(&s3, |request, _| {
        PARTS.fetch_add(
            usize::from(request.contains("partNumber=")),
            Ordering::SeqCst,
        );
        None
    }));
    let mut rng = fastrand::Rng::with_seed(1);
    site.write(
        "data",
        (0..ROWS)
            .map(|id| format!("{id},{},{}\n", rng.f64(), rng.f64()))
            .collect::<String>(),
    );
    site.run("run feed.toml").expect(0);
    assert!(s3.ids("") == sorted(0..ROWS));
    assert!(PARTS.load(Ordering::SeqCst) >= 2);
    assert_eq!(site.path("n.drafts").read_dir().unwrap().count(), 0);
}

#[test]
fn a_profile_gives_the_login_and_the_server_and_a_wrong_login_is_named() {
    let s3 = S3::start();
    let site = file_feed("[sink]\ntype = 'geoparquet'\npath = 's3://lake/ais/'");
    let config = format!(
        "[profile ais]\r\nendpoint_url = {}\r\n[profile sso]\r\nsso_session = work\r\n",
        s3.endpoint()
    );
    site.write("config", config);
    let run = |profile: &str, access_key: &str| {
        let credentials = format!(
            "[ais]\naws_access_key_id = {access_key}\naws_secret_access_key=geosluice-secret\n"
        );
        site.write("credentials", credentials);
        let mut command = site.command("run feed.toml");
        for (variable, _) in S3_LOGIN {
            command.env_remove(variable);
        }
        command.envs([
            ("AWS_PROFILE", profile),
            ("AWS_CONFIG_FILE", "config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ]);
        site.spawn(&mut command, None).wait()
    };
    run("missing", "geosluice")
        .expect(2)
        .says("no profile `missing`");
    run("sso", "geosluice")
        .expect(2)
        .says("`sso_session`, which is not supported");
    let refused = run("ais", "stranger").expect(2).says("InvalidAccessKeyId");
    assert!(!refused.stderr.contains("geosluice-secret"));
    run("ais", "geosluice").expect(0);
    assert_eq!(s3.ids(""), [1]);
}

#[test]
fn a_place_that_is_wrongly_named_is_refused_without_its_secret() {
    let s3 = S3::start();
    let site = file_feed(&s3.sink());
    for (setting, message) in [
        ("path=s3://missing/ais", "NoSuchBucket"),
        (
            "path=s3://key:hunter2@lake/ais",
            "only a bucket and a prefix",
        ),
        ("path=s3://lake/a/../b", "no part of the prefix"),
        ("path=hdfs://lake", "s3://, gs:// or az://"),
        ("path=lake", "are for an object store"),
        (
            "endpoint=http://key:hunter2@127.0.0.1",
            "without credentials or a query",
        ),
        ("endpoint=127.0.0.1:9000", "expected the server's URL"),
        ("region=eu,west", "is not a valid region"),
        ("file_size=5GiB", "at most 4GiB"),
    ] {
        let refused = site
            .run(&format!("run feed.toml --set sink.{setting}"))
            .expect(2)
            .says(message);
        assert!(!refused.stderr.contains("hunter2"));
    }
    let mut command = site.command("run feed.toml");
    let refused = site
        .spawn(command.env("AWS_SESSION_TOKEN", "hunter2\n"), None)
        .wait();
    assert!(
        !refused
            .expect(2)
            .says("contains a newline")
            .stderr
            .contains("hunter2")
    );
}
