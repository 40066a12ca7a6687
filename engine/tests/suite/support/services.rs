use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use super::{Running, Site, repository, script, secure_folder};

pub fn free_port() -> u16 {
    // Below the range from which the system gives ports to clients.
    std::iter::repeat_with(|| fastrand::u16(10_000..19_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// One of the helpers in `engine/tests/python`.
pub fn python(name: &str) -> Command {
    let mut command = script("python");
    command.arg(repository().join("engine/tests/python").join(name));
    command
}

impl Site {
    /// Starts a server, and waits until it listens.
    pub fn serve(&self, command: &mut Command, port: u16) -> Running {
        let server = self.spawn(command, None);
        server.wait_until("the server listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }

    /// Mosquitto, open at `port`, and with TLS and the login alice, secret at `secure_port`.
    pub fn mosquitto(&self, port: u16, secure_port: u16) -> Running {
        let keys = secure_folder();
        let logins = self.path("logins");
        super::output(
            Command::new("mosquitto_passwd")
                .args(["-c", "-b"])
                .arg(&logins)
                .args(["alice", "secret"]),
        );
        let open = format!("listener {port} 127.0.0.1\nallow_anonymous true");
        let secure = format!(
            "listener {secure_port} 127.0.0.1\npassword_file {}\ncertfile {keys}/server.pem\nkeyfile {keys}/server.key",
            logins.display()
        );
        self.write(
            "mosquitto.conf",
            format!("user root\nper_listener_settings true\nmax_queued_messages 0\nlog_type all\n{open}\n{secure}\n"),
        );
        self.serve(
            Command::new("/usr/sbin/mosquitto")
                .arg("-c")
                .arg(self.path("mosquitto.conf")),
            secure_port,
        )
    }
}

/// The status and the body of the answer to `request`, which is a method and a path.
pub fn http(port: u16, request: &str, headers: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut answer = String::new();
    let host = if headers.contains("Host:") {
        ""
    } else {
        "Host: localhost\r\n"
    };
    write!(stream, "{request} HTTP/1.0\r\n{host}{headers}\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    (
        answer[9..12].parse().unwrap(),
        answer.split_once("\r\n\r\n").unwrap().1.to_owned(),
    )
}

impl Running {
    /// The port of its status page.
    pub fn http_port(&self) -> u16 {
        self.wait_until("it serves", || self.stderr().contains("the status page"));
        self.stderr()
            .split_once("http://")
            .unwrap()
            .1
            .split([':', '/'])
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }
}
