//! Keeps some of the disk free. Erasing has to write before it frees anything, so it would fail on a full disk.

use std::fs;
use std::time::{Duration, Instant};

use super::file::StoreFile;
use super::sql::value;
use crate::store::{Result, StoreError};

/// The space that new tasks must leave free, or a third of a smaller disk. Running tasks may use half of it to
/// finish.
const RESERVE: i64 = 64 << 20;

/// Other programs use the disk too, so it is looked at this often.
const MEASURE_INTERVAL: Duration = Duration::from_millis(100);

/// What a write takes beside its content, in indexes and partly filled pages.
const WRITE_OVERHEAD: i64 = 1024;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    NewWork,
    RunningTask,
}

#[derive(Default)]
pub(super) struct Space {
    /// Bytes by which the content can grow before it uses the reserve.
    left: i64,
    /// How much of the reserve running tasks may use.
    slack: i64,
    measured: Option<Instant>,
    is_refusing: bool,
}

impl Space {
    pub(super) fn measure_if_due(&mut self, file: &StoreFile) {
        if self.measured.is_none_or(|at| at.elapsed() >= MEASURE_INTERVAL) {
            // If the free space is unknown, writes continue until they fail.
            (self.left, self.slack) = measure(file).unwrap_or((i64::MAX / 2, 0));
            self.measured = Some(Instant::now());
        }
    }

    pub(super) fn spend(&mut self, bytes: usize, purpose: Purpose) -> Result<()> {
        let cost = 2 * bytes as i64 + WRITE_OVERHEAD;
        let fits = cost <= self.left + if let Purpose::RunningTask = purpose { self.slack } else { 0 };
        match (purpose, fits, self.is_refusing) {
            (Purpose::NewWork, false, false) => {
                tracing::error!(
                    "the store's disk is full; new work is refused until retention or an operator frees some"
                );
                self.is_refusing = true;
            }
            // Wait for a margin, or the log would report this again and again.
            (Purpose::NewWork, true, true) if self.left > self.slack / 2 => {
                tracing::info!("the store's disk has room again");
                self.is_refusing = false;
            }
            _ => {}
        }
        if !fits {
            return Err(StoreError::Unavailable("its disk is full".into()));
        }
        self.left -= cost;
        Ok(())
    }
}

fn measure(file: &StoreFile) -> Option<(i64, i64)> {
    let pragma = |name| file.db.pragma_query_value(None, name, value::<i64>).ok();
    let (page, disk) = (pragma("page_size")?, fs4::statvfs(&file.path).ok()?);
    let reserve = RESERVE.min(disk.total_space() as i64 / 3);
    // The write-ahead log counts against the reserve, and may hold pages that the file has not yet grown to
    // include.
    let ours = (fs::metadata(&file.path).ok()?.len() + file.log_size()) as i64;
    let growth = ours + disk.available_space() as i64 - reserve - pragma("page_count")? * page;
    Some((pragma("freelist_count")? * page + growth.max(0), (reserve / 2 + growth.min(0)).max(0)))
}
