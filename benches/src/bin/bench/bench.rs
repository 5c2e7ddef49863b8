//! One run of one scenario: its settings, its time limit, and what it leaves besides its table.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use crate::chart::Headline;
use crate::cores::Cores;
use crate::options::Options;

pub struct Bench {
    pub options: Rc<Options>,
    pub cores: Cores,
    pub deadline: Instant,
    /// Why some rows are missing.
    pub failures: RefCell<Vec<String>>,
    pub headlines: RefCell<Vec<Headline>>,
}

impl Bench {
    pub fn new(options: Rc<Options>, pinned: bool, limit: Duration) -> Result<Self> {
        Ok(Self {
            cores: Cores::claim(pinned && !options.unpinned)?,
            deadline: Instant::now() + options.stretch(limit),
            failures: RefCell::default(),
            headlines: RefCell::default(),
            options,
        })
    }

    pub fn fail(&self, why: String) {
        self.failures.borrow_mut().push(why);
    }
}
