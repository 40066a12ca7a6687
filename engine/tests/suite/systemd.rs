//! The systemd unit of the package.
//!
//! No test can start a service, so these install the package's files below a temporary root, and run the unit's own
//! commands with its user, groups and umask. That needs root or `sudo`. The unit's sandbox is not applied.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::process::Command;

use crate::support::{
    DEFINITION, Ran, SASL, Site, Topic, ids, listener, output, record, repository,
};

const UNIT: &str = include_str!("../../../scripts/package-files/geosluice@.service");
const INSTANCE: &str = "ais";
/// A user id that owns nothing.
const STRANGER: u32 = 54321;

fn settings(key: &str) -> impl Iterator<Item = String> {
    UNIT.lines()
        .filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
        .map(|value| value.replace("%i", INSTANCE))
}

fn setting(key: &str) -> String {
    settings(key).next().expect(key)
}

/// A folder in which the package's files are installed.
struct Machine {
    site: Site,
    root: String,
}

impl Machine {
    fn new() -> Self {
        let site = Site::new();
        fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        let root = site.path("root").display().to_string();
        let machine = Self { site, root };
        output(
            machine
                .as_root(
                    r#"umask 022
                    mkdir -p root/etc root/var/lib/geosluice
                    install -D "$1" root/usr/bin/geosluice
                    install -D -m 644 -t root/lib/systemd/system "$2/geosluice@.service"
                    install -D -m 644 "$2/sysusers.conf" root/usr/lib/sysusers.d/geosluice.conf
                    install -D -m 644 "$2/tmpfiles.conf" root/usr/lib/tmpfiles.d/geosluice.conf
                    DPKG_ROOT=$PWD/root "$2/postinst" configure"#,
                )
                .arg(env!("CARGO_BIN_EXE_geosluice"))
                .arg(repository().join("scripts/package-files")),
        );
        machine
    }

    fn as_root(&self, script: &str) -> Command {
        let is_root = rustix::process::geteuid().is_root();
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command
            .args(["sh", "-ec", script, "sh"])
            .current_dir(self.site.path(""));
        command
    }

    /// Moves the absolute paths in a setting below the root.
    fn relocate(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for folder in ["/etc/", "/usr/bin/", "/var/lib/"] {
            text = text.replace(folder, &format!("{}{folder}", self.root));
        }
        text
    }

    /// `database` is `passwd` or `group`.
    fn id(&self, database: &str, name: &str) -> String {
        let entries = self.site.read(&format!("root/etc/{database}"));
        let prefix = format!("{name}:x:");
        let mut lines = entries.lines();
        let rest = lines.find_map(|line| line.strip_prefix(&prefix));
        rest.expect(name).split(':').next().unwrap().to_owned()
    }

    /// Does what systemd does to start the unit, and waits for the feed to reach the end of its topic.
    fn run_service(&self) -> Ran {
        let uid = self.id("passwd", &setting("User"));
        let gid = self.id("group", &setting("User"));
        let groups: Vec<_> = setting("SupplementaryGroups")
            .split(' ')
            .map(|name| self.id("group", name))
            .collect();
        let script = format!(
            "STATE_DIRECTORY=/var/lib/{state}
             GEOSLUICE_OPTIONS='--set source.end=latest'
             install -d -o {uid} -g {gid} -m {mode} $STATE_DIRECTORY
             umask {umask}
             exec setpriv --reuid {uid} --regid {gid} --groups {groups} {start} >>{stdout}",
            state = setting("StateDirectory"),
            mode = setting("StateDirectoryMode"),
            umask = setting("UMask"),
            groups = groups.join(","),
            start = setting("ExecStart"),
            stdout = setting("StandardOutput").strip_prefix("append:").unwrap(),
        );
        let mut command = self.as_root(&self.relocate(&script));
        self.site.spawn(&mut command, None).wait()
    }

    /// Runs a command as a user who has only this group.
    fn run_in_group(&self, gid: &str, command: &str) -> Ran {
        let script = format!(
            "LC_ALL=C setpriv --reuid {STRANGER} --regid {gid} --clear-groups {}",
            self.relocate(command)
        );
        self.site.spawn(&mut self.as_root(&script), None).wait()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = self.as_root("rm -r root").status();
    }
}

#[test]
fn systemd_accepts_the_unit() {
    let site = Site::new();
    let unit = UNIT.replace("/usr/bin/geosluice", env!("CARGO_BIN_EXE_geosluice"));
    site.write("geosluice@ais.service", unit);
    let mut verify = Command::new("systemd-analyze");
    verify
        .args(["verify", "--recursive-errors=no"])
        .arg(site.path("geosluice@ais.service"));
    let ran = site.spawn(&mut verify, None).wait().expect(0);
    // A setting that systemd ignores is only a warning.
    assert!(!ran.stderr.contains("geosluice"), "{}", ran.stderr);
}

#[test]
fn readers_get_the_output_but_no_secret_reject_or_state() {
    let topic = Topic::new(1);
    topic.send([record(1), "bad".into(), record(2)]);
    let machine = Machine::new();
    let lakes = setting("ReadWritePaths").replace("-/", "/");
    let sasl_topic = Topic {
        brokers: listener(SASL),
        ..topic.clone()
    };
    let feed = sasl_topic.feed(&format!(
        "auth = {{ username = 'alice', password = {{ file = 'password' }}, tls = false }}
         [sinks.lake]
         type = 'geoparquet'
         path = '{lakes}/ais'
         [sinks.lines]
         {DEFINITION}"
    ));
    machine.site.write("ais.toml", machine.relocate(&feed));
    machine.site.write("password", "alice-secret\n");
    // The operator takes no care over the modes of these files.
    output(&mut machine.as_root("install -m 644 ais.toml password root/etc/geosluice"));
    machine.run_service().expect(3);

    let readers = machine.id("group", "geosluice-readers");
    let print_lake = format!("find {lakes} -name '*.parquet' -exec cat {{}} +");
    let lake = machine.run_in_group(&readers, &print_lake).expect(0);
    assert!(lake.stdout.starts_with("PAR1"));
    let print_lines = "cat /var/lib/geosluice-output/ais.out";
    let lines = machine.run_in_group(&readers, print_lines).expect(0);
    assert_eq!(ids(&lines.stdout), [1, 2]);

    let assert_denied = |gid: &str, command: &str| {
        let ran = machine.run_in_group(gid, command);
        ran.expect(1).says("Permission denied");
    };
    let others = STRANGER.to_string();
    assert_denied(&others, &print_lake);
    assert_denied(&others, print_lines);
    for gid in [&readers, &others] {
        assert_denied(gid, "cat /etc/geosluice/password");
        assert_denied(gid, "find /var/lib/geosluice/ais");
        assert_denied(gid, &format!("touch {lakes}/ais/new"));
    }
}

#[test]
fn no_offset_is_committed_for_lines_that_go_to_the_journal() {
    let topic = Topic::new(1);
    topic.send_ids(0..3);
    let site = topic.site("end = 'latest'");
    let (mut journal, stream) = UnixStream::pair().unwrap();
    std::thread::spawn(move || io::copy(&mut journal, &mut io::sink()));
    let stream = File::from(OwnedFd::from(stream));
    let metadata = stream.metadata().unwrap();
    let command = |arguments: &str| {
        let mut command = site.command(arguments);
        command.env(
            "JOURNAL_STREAM",
            format!("{}:{}", metadata.dev(), metadata.ino()),
        );
        command
    };

    for arguments in ["check feed.toml", "run feed.toml"] {
        let stdout = stream.try_clone().unwrap();
        site.spawn(&mut command(arguments), Some(stdout.into()))
            .wait()
            .expect(2)
            .says("StandardOutput=append:");
    }
    assert_eq!(topic.committed(), 0);

    // As in the unit, only standard error is the journal.
    let ran = site.spawn(&mut command("run feed.toml"), None).wait();
    assert_eq!(ran.expect(0).ids(), [0, 1, 2]);
}
