//! Finds out whether a socket's peer has read everything.
//!
//! Standard output is a socket where Node.js or some shells start the program with a pipe.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Whether the other end has yet to take something that was written.
pub fn has_unread(socket: &File) -> io::Result<bool> {
    let mut queued: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one int.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut queued) } < 0 {
        return Err(io::Error::last_os_error());
    }
    if queued > 0 {
        return Ok(true);
    }
    // A reader that closes its end empties the queue too, and then leaves an error if anything was in it.
    rustix::net::sockopt::socket_error(socket)??;
    Ok(false)
}
