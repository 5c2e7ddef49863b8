//! What a copy has copied, or why it failed.

use std::error::Error;

pub(super) type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Default)]
pub(crate) struct Copied {
    pub tasks: usize,
    pub open_tasks: usize,
    pub webhooks: usize,
    pub files: usize,
    pub dead_letters: usize,
    /// Tasks that a running gateway erased before they were copied.
    pub erased: usize,
}

impl Copied {
    pub(super) fn add(&mut self, other: &Self) {
        self.tasks += other.tasks;
        self.open_tasks += other.open_tasks;
        self.webhooks += other.webhooks;
        self.files += other.files;
        self.erased += other.erased;
    }
}
