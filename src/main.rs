//! The `a2a-gateway` binary.
//!
//! These savings were measured and not taken:
//!
//! - jemalloc, with skipping echoed history and handing a blocking caller the runner's result: 8% together.
//! - Huge pages: 5 to 15% of CPU, but 15 to 25 MiB more memory.
//! - Holding back HTTP/2 frames: 7% of a gRPC call, but it reports flushes that have not happened.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory stays resident for a second, in which large answers can add as much again.
/// This delay lowers the peaks by a quarter.
const PURGE_DELAY_MILLIS: std::ffi::c_long = 10;

/// A freed block of this size goes back to the system without that delay.
const PURGED_AT_ONCE_FROM_KIB: std::ffi::c_long = 4096;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, PURGED_AT_ONCE_FROM_KIB);
    a2a_gateway::cli::run()
}
