//! libpq's connection strings, against a real PostgreSQL.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::*;

/// `tls` and `plain` may log in only with and without TLS, and `client` only by its certificate.
const ACCESS: &str = "\
    local all all scram-sha-256\n\
    host all geosluice,odd all scram-sha-256\n\
    hostssl all tls all scram-sha-256\n\
    hostnossl all plain all scram-sha-256\n\
    hostssl all client all cert\n";

const ROLES: &str = r"
    CREATE USER tls SUPERUSER PASSWORD 'hunter2';
    CREATE USER plain SUPERUSER PASSWORD 'hunter2';
    CREATE USER client SUPERUSER;
    CREATE USER odd SUPERUSER PASSWORD 'hunter2 sslmode=disable&:''\@/'";

/// A server whose certificate is for `localhost`, and a feed that writes to it.
///
/// In a URL, `PORT` is the server's port, `SOCKET` the folder of its socket, and `KEYS` the folder of certificates.
struct Trial {
    database: Database,
    site: Site,
    variables: Vec<(&'static str, String)>,
}

impl Trial {
    fn new() -> Self {
        Self::with_certificate("server")
    }

    fn with_certificate(name: &str) -> Self {
        let trial = Self {
            database: Database::own(),
            site: Site::new(),
            variables: Vec::new(),
        };
        let folder = trial.server_folder();
        // Writing keeps the owner and the mode of these files, which PostgreSQL checks.
        fs::write(folder.join("server.crt"), key_file(&format!("{name}.pem"))).unwrap();
        fs::write(folder.join("server.key"), key_file(&format!("{name}.key"))).unwrap();
        fs::write(folder.join("data/pg_hba.conf"), ACCESS).unwrap();
        fs::write(folder.join("ca.pem"), key_file("ca.pem")).unwrap();
        trial.database.rows(ROLES);
        trial.configure("ssl_ca_file", "SOCKET/ca.pem");
        trial.configure("unix_socket_directories", "SOCKET");
        trial.database.control("restart");
        trial.site.write("events.csv", record(1));
        trial
    }

    fn server_folder(&self) -> PathBuf {
        let certificate = self.database.certificate();
        Path::new(&certificate).parent().unwrap().into()
    }

    fn configure(&self, name: &str, value: &str) {
        let sql = format!("ALTER SYSTEM SET {name} = '{value}'");
        self.database.rows(&self.expand(&sql));
    }

    fn expand(&self, text: &str) -> String {
        let port = self.database.url.rsplit([':', '/']).nth(1).unwrap();
        text.replace("PORT", port)
            .replace("KEYS", secure_folder())
            .replace("SOCKET", self.server_folder().to_str().unwrap())
    }

    fn set_variable(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, self.expand(value)));
    }

    fn write_home_file(&self, name: &str, content: &str, mode: u32) {
        let path = self.site.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    /// `keys` are further lines of `[sink]`.
    #[track_caller]
    fn run(&self, action: &str, url: &str, keys: &str) -> Ran {
        let sink = format!("type = 'postgis'\nurl = {{ env = 'URL' }}\ntable = 't'\n{keys}");
        let source = "type = 'file'\npaths = 'events.csv'";
        let feed = format!("name = 'n'\n[source]\n{source}\n[sink]\n{sink}\n{DEFINITION}");
        self.site.write("feed.toml", self.expand(&feed));
        let mut command = self.site.command(action);
        command
            .arg("feed.toml")
            .env_clear()
            .env("HOME", self.site.path(""))
            .env("URL", self.expand(url))
            .envs(self.variables.iter().cloned());
        let ran = self.site.spawn(&mut command, None).wait();
        for secret in ["hunter", "changeit"] {
            assert!(!ran.stderr.contains(secret), "{url}: {ran:?}");
        }
        ran
    }

    #[track_caller]
    fn connects(&self, url: &str) -> Ran {
        let ran = self.run("check", url, "");
        assert_eq!(ran.code, 0, "{url}: {}", ran.stderr);
        ran
    }

    #[track_caller]
    fn fails(&self, url: &str, code: i32, cause: &str) {
        let ran = self.run("check", url, "");
        assert_eq!(ran.code, code, "{url}: {}", ran.stderr);
        ran.says(cause);
    }
}

fn key_file(name: &str) -> String {
    fs::read_to_string(Path::new(secure_folder()).join(name)).unwrap()
}

/// By the name that the server's certificate holds.
fn right_host(parameters: &str) -> String {
    format!("postgresql://tls:hunter2@localhost:PORT/postgres?{parameters}")
}

/// By a name that the server's certificate does not hold.
fn wrong_host(parameters: &str) -> String {
    right_host(parameters).replace("localhost", "127.0.0.1")
}

#[test]
fn the_system_s_authorities_count_only_with_the_host_name() {
    let mut trial = Trial::new();
    trial.fails(&right_host("sslrootcert=system"), 1, "certificate");
    trial.set_variable("SSL_CERT_FILE", "KEYS/ca.pem");
    trial.fails(
        &wrong_host("sslmode=verify-ca"),
        2,
        "needs a CA certificate",
    );
    for mode in ["disable", "allow", "prefer", "require", "verify-ca"] {
        for parameters in [
            format!("sslrootcert=system&sslmode={mode}"),
            format!("sslmode={mode}&sslrootcert=system"),
        ] {
            trial.fails(&wrong_host(&parameters), 2, "needs sslmode=verify-full");
        }
    }
    for parameters in ["sslrootcert=system", "sslmode=verify-full"] {
        trial.connects(&right_host(parameters));
        trial.fails(&wrong_host(parameters), 1, "mismatch");
    }
    // A name that is not this machine's is verified without being asked.
    trial.connects(&right_host("hostaddr=127.0.0.1"));
    let elsewhere = right_host("host=db.invalid&hostaddr=127.0.0.1");
    trial.fails(&elsewhere, 1, "mismatch");
    trial.fails(&right_host("host=&hostaddr=127.0.0.1"), 2, "needs a host");
    trial.connects(&right_host("host=&hostaddr=127.0.0.1&sslmode=require"));
    trial.connects(&wrong_host("ssl=true"));
    trial.fails(&format!("jdbc:{}", wrong_host("ssl=true")), 1, "mismatch");
}

#[test]
fn a_root_certificate_is_used_as_libpq_uses_it() {
    let trial = Trial::new();
    trial.connects(&wrong_host("sslmode=require"));
    for mode in ["require", "verify-ca"] {
        let url = wrong_host(&format!("sslmode={mode}&sslrootcert=KEYS"));
        trial.connects(&format!("{url}/ca.pem"));
        trial.fails(&format!("{url}/other-ca.pem"), 1, "certificate");
        trial.fails(&format!("{url}/absent.pem"), 2, "cannot read");
        trial.fails(&format!("{url}/intermediate.pem"), 2, "no root");
    }
    trial.write_home_file(".postgresql/root.crt", &key_file("other-ca.pem"), 0o644);
    trial.fails(&right_host("sslmode=require"), 1, "certificate");
    trial.write_home_file(".postgresql/root.crt", &key_file("ca.pem"), 0o644);
    trial.connects(&wrong_host("sslmode=verify-ca"));
    trial.connects(&right_host("sslmode=verify-full"));
    trial.fails(&wrong_host("sslmode=verify-full"), 1, "mismatch");
    trial.write_home_file(".postgresql/root.crl", "", 0o644);
    trial.fails(&right_host("sslmode=verify-full"), 2, "root.crl");
}

#[test]
fn sink_auth_wins_and_takes_an_intermediate_authority() {
    let trial = Trial::new();
    let intermediate = "auth.ca = 'KEYS/intermediate.jks'";
    let url = right_host("sslrootcert=KEYS/other-ca.pem&user=nobody&password=wrong");
    let keys = format!("{intermediate}\nauth.username = 'tls'\nauth.password = 'hunter2'");
    trial.run("run", &url, &keys).expect(0);
    assert_eq!(trial.database.ids("t"), [1]);
    for (url, keys, cause) in [
        (wrong_host(""), intermediate, "mismatch"),
        (right_host(""), "auth.ca = 'KEYS/sibling.pem'", "issuer"),
        (right_host("sslmode=disable"), "auth.tls = true", "issuer"),
        (right_host("sslmode=require"), "auth.tls = false", "pg_hba"),
    ] {
        trial.run("check", &url, keys).expect(1).says(cause);
    }
}

#[test]
fn a_client_s_certificate_does_not_pass_as_a_server_s() {
    let trial = Trial::with_certificate("client");
    trial
        .run("check", &right_host(""), "auth.ca = 'KEYS/ca.pem'")
        .expect(1)
        .says("certificate purpose");
}

#[test]
fn both_forms_are_read_by_libpq_s_grammar() {
    let trial = Trial::new();
    let pairs = "host=localhost port=PORT dbname=postgres";
    let escaped = "hunter2%20sslmode%3Ddisable%26%3A%27%5C%40%2F";
    for url in [
        format!(r"{pairs} user=odd password='hunter2 sslmode=disable&:\'\\@/'"),
        format!(r"{pairs} user=odd password=hunter2\ sslmode=disable&:'\\@/"),
        format!("{pairs} user = 'tls'\n\tpassword= hunter2 sslmode = 'require' sslrootcert=''"),
        format!("{pairs} user=tls password=hunter2 sslmode=disable requiressl=1"),
        r"postgres://odd:hunter2%20sslmode=disable&:'\%40%2F@localhost:PORT/postgres".into(),
        format!("postgresql:///postgres?host=localhost&port=PORT&user=odd&password={escaped}"),
        "jdbc:postgresql://localhost:PORT/postgres?user=tls&password=hunter2".into(),
        "postgresql://tls:hunter2@[::ffff:127.0.0.1]:PORT/p%6Fstgres?sslmode=require".into(),
        right_host("sslmode=disable&ssl%6Dode=require&"),
        right_host("gssencmode=disable&client_encoding=UTF8&keepalives_count=3&sslsni=0"),
        right_host("host=SOCKET&sslmode=verify-full"),
    ] {
        trial.connects(&url);
    }
    // Text within a value is no parameter.
    let url = format!(
        "{pairs} user=tls password=hunter2 sslmode=verify-full application_name='a sslmode=require b'"
    );
    trial.fails(&url, 1, "certificate");
    trial.database.rows("CREATE SCHEMA other");
    let url = right_host("options=-c%20search_path%3Dother,public");
    trial.run("run", &url, "").expect(0);
    assert_eq!(trial.database.rows("SELECT id FROM other.t"), ["1"]);
}

#[test]
fn what_cannot_be_read_or_honoured_is_refused_without_showing_a_secret() {
    let trial = Trial::new();
    for parameter in [
        "sslmode=",
        "sslmode=hunter2",
        "ssl=false",
        "sslfactory=a.B",
        "sslcrl=revoked.pem",
        "sslcrldir=revoked",
        "sslcertmode=require",
        "sslnegotiation=direct",
        "ssl_max_protocol_version=TLSv1.1",
        "gssencmode=require",
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "oauth_client_secret=hunter2",
        "target_session_attrs=standby",
        "connect_timeout=soon",
        "port=1,2",
    ] {
        let (name, _) = parameter.split_once('=').unwrap();
        trial.fails(&right_host(parameter), 2, &format!(" {name}"));
    }
    for (url, cause) in [
        ("postgresql://tls:a@hunter2@localhost/postgres", "%40"),
        ("postgresql://localhost:hunter/2@localhost/postgres", "%2F"),
        ("postgresql://tls:hunter%2@localhost/postgres", "%25"),
        ("postgresql://tls:hunter%00@localhost/postgres", "%25"),
        ("postgresql://localhost/?password=a&hunter2", "%26"),
        ("postgresql://localhost/?password=hunter=2", "%3D"),
        ("postgresql://tls:hunter2@[::1/postgres", "IPv6"),
        ("password=a hunter=2", "unknown to libpq"),
        ("password=a hunter2", "quote any value"),
        ("password='hunter2", "closing quote"),
    ] {
        trial.fails(url, 2, cause);
    }
}

#[test]
fn tls_is_negotiated_as_the_parameters_say() {
    let trial = Trial::new();
    for user in ["tls", "plain"] {
        for mode in ["allow", "prefer"] {
            trial.connects(&right_host(&format!("user={user}&sslmode={mode}")));
        }
    }
    trial.fails(&right_host("user=plain&sslmode=require"), 1, "pg_hba");
    trial.fails(&right_host("sslmode=disable"), 1, "pg_hba");
    let bound = "channel_binding=require&require_auth=scram-sha-256";
    trial.connects(&right_host(bound));
    let unencrypted = right_host(&format!("{bound}&user=plain"));
    trial.fails(&unencrypted, 1, "channel binding");

    trial.configure("ssl_max_protocol_version", "TLSv1.2");
    trial.database.control("restart");
    let url = right_host("sslmode=require&ssl_min_protocol_version=");
    trial.connects(&format!("{url}TLSv1.2"));
    trial.fails(&format!("{url}TLSv1.3"), 1, "protocol version");
}

#[test]
fn a_client_certificate_logs_in() {
    let trial = Trial::new();
    let url = "host=localhost port=PORT dbname=postgres user=client sslmode=require";
    let locked = format!("{url} sslcert=KEYS/client.pem sslkey=KEYS/client-locked.key");
    trial.connects(&format!("{locked} sslpassword=changeit"));
    trial.fails(&format!("{locked} sslpassword=hunter2"), 2, "is wrong");
    trial.write_home_file(".postgresql/postgresql.crt", &key_file("client.pem"), 0o644);
    trial.write_home_file(".postgresql/postgresql.key", &key_file("client.key"), 0o600);
    trial.connects(url);
    let without = format!("{url} sslcertmode=disable");
    trial.fails(&without, 1, "client certificate");
}

#[test]
fn the_next_host_is_tried_after_one_that_is_down_or_silent() {
    let trial = Trial::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!(
        "127.0.0.1:{},{},localhost:PORT",
        free_port(),
        silent.local_addr().unwrap()
    );
    let url = format!("postgresql://tls:hunter2@{hosts}/postgres?connect_timeout=2");
    trial.connects(&url);
    trial.connects(&format!(
        "{url}&target_session_attrs=primary&load_balance_hosts=random"
    ));
}

#[test]
fn the_environment_gives_a_password_but_cannot_weaken_tls() {
    let mut trial = Trial::new();
    let url = "postgresql://odd@localhost:PORT/postgres";
    let passwords = trial.expand(
        "# comment\nlocalhost:1:*:odd:wrong\n*:*:*:tls:wrong\n\
         localhost:PORT:*:odd:hunter2 sslmode=disable&\\:'\\\\@/\n*:*:*:*:wrong\n",
    );
    trial.write_home_file(".pgpass", &passwords, 0o600);
    trial.connects(url);
    trial.write_home_file(".pgpass", &passwords, 0o644);
    trial.fails(url, 1, "other users have access");
    trial.write_home_file("passwords", &passwords, 0o600);
    trial.connects(&format!("{url}?passfile=passwords"));

    trial.set_variable("PGPASSWORD", "hunter2");
    trial.set_variable("PGSSLMODE", "disable");
    let url = "postgresql://tls@localhost:PORT/postgres";
    trial.connects(url).says("PGSSLMODE is ignored");
    let elsewhere = format!("{url}?host=db.invalid&hostaddr=127.0.0.1&user=plain");
    trial.fails(&elsewhere, 1, "certificate");
}

#[test]
fn a_service_supplies_what_the_url_does_not_state() {
    let trial = Trial::new();
    let services = trial.expand(
        "[other]\nport=1\n\n[gis]\n# comment\nhost=localhost\nport=PORT\ndbname=postgres\n\
         user=tls\npassword=hunter2\nsslmode=verify-full\n[broken]\nhunter2\n",
    );
    trial.write_home_file(".pg_service.conf", &services, 0o600);
    trial.fails("service=gis", 1, "certificate");
    trial.connects("service=gis sslmode=require");
    trial.connects("postgresql://?service=gis&sslrootcert=KEYS/ca.pem");
    trial.fails("service=absent", 2, "not defined");
    trial.fails("service=broken", 2, ".pg_service.conf:13");
}
