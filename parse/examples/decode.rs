//! Decodes a file with a feed's settings, and counts its events: `decode FEED.toml FILE`.

use std::error::Error;

use geosluice_parse::{Decoded, Decoder, Stream};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, feed, file] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("name a feed and a file".into());
    };
    let mut decoder = Decoder::new(&toml::from_str(&std::fs::read_to_string(feed)?)?)?;
    let bytes = std::fs::read(file)?;
    let mut stream = Stream::default();
    let mut events = 0;
    for piece in bytes.chunks(256 << 10).chain([&[][..]]) {
        stream.push(&mut decoder, piece, |decoded: Decoded| {
            events += decoded.events.num_rows();
            decoded
                .rejects()
                .next()
                .map_or(Ok(()), |reject| Err(reject.fault.reason))
        })?;
    }
    println!("{events}");
    Ok(())
}
