use std::process::ExitCode;

// Its `override` feature also replaces `malloc`, which librdkafka calls once for every message.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    geosluice::commands::main()
}
