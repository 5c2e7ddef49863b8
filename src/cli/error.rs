//! The result of the commands that call no server. An error is printed, and the exit status is 1.

use std::error::Error;

pub(super) type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
