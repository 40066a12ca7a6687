//! A proxy that puts a broker far away. It delays every frame alike, and limits no bandwidth.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;

/// Longer frames are fetches, and name no broker.
const METADATA_BYTES_MAX: usize = 64 << 10;

pub fn serve(broker: SocketAddr, round_trip: Duration) -> Result {
    let listener = TcpListener::bind((broker.ip(), 0))?;
    let own = listener.local_addr()?;
    println!("{own}");
    for client in listener.incoming() {
        let client = client?;
        let upstream = TcpStream::connect(broker)?;
        relay(&client, &upstream, round_trip / 2, |_| {})?;
        relay(&upstream, &client, round_trip / 2, move |frame| {
            advertise(frame, broker, own);
        })?;
    }
    Ok(())
}

/// One thread reads and another writes, so that frames are under way at the same time, as on a wire.
fn relay(
    from: &TcpStream,
    to: &TcpStream,
    delay: Duration,
    edit: impl Fn(&mut [u8]) + Send + 'static,
) -> io::Result<()> {
    let from = from.try_clone()?;
    let mut to = to.try_clone()?;
    to.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        while let Ok((arrived_at, mut frame)) = read_frame(&from) {
            edit(&mut frame);
            let _ = sender.send((arrived_at + delay, frame));
        }
    });
    thread::spawn(move || {
        for (due_at, frame) in receiver {
            thread::sleep(due_at.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&frame);
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}

/// Returns when its first bytes came, and the frame with its length.
fn read_frame(mut stream: &TcpStream) -> io::Result<(Instant, Vec<u8>)> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let arrived_at = Instant::now();
    let len = u32::from_be_bytes(length);
    let mut frame = Vec::with_capacity(length.len() + len as usize);
    frame.extend(length);
    stream.take(len.into()).read_to_end(&mut frame)?;
    Ok((arrived_at, frame))
}

/// Keeps the client on the proxy. Every response that names a broker has its port right after its host.
fn advertise(frame: &mut [u8], broker: SocketAddr, own: SocketAddr) {
    if frame.len() > METADATA_BYTES_MAX {
        return;
    }
    let on_wire = |address: SocketAddr| {
        let port = i32::from(address.port()).to_be_bytes();
        [address.ip().to_string().as_bytes(), &port].concat()
    };
    let old = on_wire(broker);
    while let Some(at) = memchr::memmem::find(frame, &old) {
        frame[at..at + old.len()].copy_from_slice(&on_wire(own));
    }
}
