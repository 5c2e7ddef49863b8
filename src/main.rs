//! The `a2a-gateway` binary.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory stays resident for a second, in which large answers can add as much again.
const PURGE_DELAY_MILLIS: std::ffi::c_long = 10;

/// A freed block of this size goes back to the system without that delay.
const PURGED_AT_ONCE_FROM_KIB: std::ffi::c_long = 4096;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, PURGED_AT_ONCE_FROM_KIB);
    a2a_gateway::cli::run()
}
