//! What the benchmark's three programs share: `echo` (the agent), `peer` and `bench` (the driver).

mod binding;
mod script;
mod serve;

pub use binding::{Binding, grpc_path};
pub use script::{Script, chunk_text};
pub use serve::{runtime, serve};

/// The gateway's allocator, so that the peer is not held back by a slower one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
