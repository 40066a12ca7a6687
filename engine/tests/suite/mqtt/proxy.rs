//! A network between the feed and its broker that a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// What gets through a connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Passes {
    All,
    /// The connection stays open, and is silent.
    Nothing,
    /// The CONNECT, but not its answer.
    Connect,
    /// The CONNECT and its answer.
    ConnectAndAnswer,
}

struct Link {
    feed: TcpStream,
    passes: Arc<Mutex<Passes>>,
}

struct State {
    /// For the connections to come.
    passes: Passes,
    links: Vec<Link>,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(broker_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(State {
            passes: Passes::All,
            links: Vec::new(),
        }));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for feed in listener.incoming().flatten() {
                if let Ok(broker) = TcpStream::connect(("127.0.0.1", broker_port)) {
                    shared.lock().unwrap().join(feed, &broker);
                }
            }
        });
        Self { port, state }
    }

    /// Ends the open connections, and says what the next ones pass.
    pub fn cut(&self, next: Passes) {
        let mut state = self.state.lock().unwrap();
        state.passes = next;
        for link in state.links.drain(..) {
            // The feed may have closed it already.
            let _ = link.feed.shutdown(Shutdown::Both);
        }
    }

    /// Makes the open connections silent. New ones work.
    pub fn silence(&self) {
        for link in &self.state.lock().unwrap().links {
            *link.passes.lock().unwrap() = Passes::Nothing;
        }
    }
}

impl State {
    fn join(&mut self, feed: TcpStream, broker: &TcpStream) {
        let passes = Arc::new(Mutex::new(self.passes));
        let first_request = [Passes::Connect, Passes::ConnectAndAnswer];
        forward(&feed, broker, &passes, first_request.into());
        forward(broker, &feed, &passes, vec![Passes::ConnectAndAnswer]);
        self.links.push(Link { feed, passes });
    }
}

/// The first bytes also get through in the states `passes_first`.
fn forward(
    from: &TcpStream,
    to: &TcpStream,
    passes: &Arc<Mutex<Passes>>,
    passes_first: Vec<Passes>,
) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    let passes = Arc::clone(passes);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        let mut is_first = true;
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let now = *passes.lock().unwrap();
            let gets_through = now == Passes::All || (is_first && passes_first.contains(&now));
            if gets_through && to.write_all(&buffer[..len]).is_err() {
                break;
            }
            is_first = false;
        }
        if *passes.lock().unwrap() != Passes::Nothing {
            let _ = to.shutdown(Shutdown::Both);
        }
    });
}
