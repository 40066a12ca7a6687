// Its `override` feature also replaces `malloc`, which librdkafka calls for every message that it sends or fetches.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    geosluice::commands::main()
}
