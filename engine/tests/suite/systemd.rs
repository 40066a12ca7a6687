//! The systemd unit of the package.
