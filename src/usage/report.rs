//! Usage as an operator reads it, in JSON or in CSV. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::str::FromStr;

use serde_json::{Value, json};

use crate::protocol::Timestamp;
use crate::store::{DAY, Day, Total, Totals, UsageColumn, UsageSum};

const COLUMNS: [(&str, Total); 9] = [
    ("messages", Total::Messages),
    ("completed", Total::Completed),
    ("failed", Total::Failed),
    ("canceled", Total::Canceled),
    ("rejected", Total::Rejected),
    ("interrupted", Total::Interrupted),
    ("seconds", Total::Millis),
    ("bytesIn", Total::BytesIn),
    ("bytesOut", Total::BytesOut),
];

/// What a report has a line for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Breakdown {
    name: &'static str,
    pub column: UsageColumn,
}

pub(crate) struct UsageReport {
    by: Breakdown,
    is_daily: bool,
    lines: Vec<((Day, String), Totals)>,
}

impl Breakdown {
    pub(crate) const CALLER: Self = Self { name: "caller", column: UsageColumn::Caller };

    /// One line for everything, with no name.
    const ALL: Self = Self { name: "all", column: UsageColumn::Agent };
}

impl FromStr for Breakdown {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let others =
            [("group", UsageColumn::Groups), ("user", UsageColumn::User), ("agent", UsageColumn::Agent)];
        let mut all =
            others.into_iter().map(|(name, column)| Self { name, column }).chain([Self::CALLER, Self::ALL]);
        all.find(|by| by.name == text).ok_or("must be caller, group, user, agent or all")
    }
}

impl UsageReport {
    /// The usage of a member of several groups counts for each. The line with no name is for those in no group.
    pub(crate) fn new(by: Breakdown, is_daily: bool, sums: impl Iterator<Item = UsageSum>) -> Self {
        let mut lines = BTreeMap::<_, Totals>::new();
        for UsageSum { day, name, totals, .. } in sums {
            let mut names = match by {
                Breakdown::ALL => Vec::new(),
                Breakdown { column: UsageColumn::Groups, .. } => {
                    serde_json::from_str(&name).unwrap_or_default()
                }
                _ => vec![name],
            };
            names.extend(names.is_empty().then(String::new));
            names.into_iter().for_each(|name| *lines.entry((day, name)).or_default() += totals);
        }
        Self { by, is_daily, lines: lines.into_iter().collect() }
    }

    /// How many different names it has.
    pub(crate) fn names(&self) -> usize {
        self.lines.iter().map(|((_, name), _)| name).collect::<HashSet<_>>().len()
    }

    pub(crate) fn keep_names(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.lines.retain(|((_, name), _)| is_wanted(name));
    }

    /// Keeps the lines of the `count` names with the most messages, in that order.
    pub(crate) fn keep_top(&mut self, count: usize) {
        let mut messages = HashMap::<&str, i64>::new();
        for ((_, name), totals) in &self.lines {
            *messages.entry(name).or_default() += totals.get(Total::Messages);
        }
        let mut ranking =
            Vec::from_iter(messages.into_iter().map(|(name, messages)| (Reverse(messages), name)));
        ranking.sort_unstable();
        let ranks: HashMap<_, _> =
            ranking.into_iter().map(|(_, name)| name.to_owned()).zip(0..count).collect();
        self.lines.retain(|((_, name), _)| ranks.contains_key(name));
        self.lines.sort_by_key(|((day, name), _)| (ranks[name], *day));
    }

    pub(crate) fn json(&self) -> Value {
        let line = |cells: Vec<Value>| {
            self.heading().map(str::to_owned).zip(cells).collect::<serde_json::Map<_, _>>()
        };
        self.cells().map(line).collect()
    }

    /// It begins with a byte order mark, without which Excel takes it for another encoding.
    pub(crate) fn csv(&self) -> Vec<u8> {
        let mut writer = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::NonNumeric)
            .terminator(csv::Terminator::CRLF)
            .from_writer(Vec::from("\u{feff}"));
        let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), as_plain_text);
        let lines = self.cells().map(|cells| cells.iter().map(text).collect());
        for line in [self.heading().map(str::to_owned).collect::<Vec<_>>()].into_iter().chain(lines) {
            writer.write_record(line).expect("a Vec takes any write");
        }
        writer.into_inner().expect("a Vec takes any write")
    }

    fn heading(&self) -> impl Iterator<Item = &'static str> {
        self.is_daily.then_some("day").into_iter().chain([self.by.name]).chain(COLUMNS.map(|(name, _)| name))
    }

    fn cells(&self) -> impl Iterator<Item = Vec<Value>> {
        self.lines.iter().map(|((day, name), totals)| {
            let figure = |(_, total)| match total {
                Total::Millis => json!(totals.get(total) as f64 / 1000.0),
                _ => json!(totals.get(total)),
            };
            let date =
                || json!(json!(Timestamp::from_millis(day * DAY)).as_str().and_then(|time| time.get(..10)));
            self.is_daily.then(date).into_iter().chain([json!(name)]).chain(COLUMNS.map(figure)).collect()
        })
    }
}

/// Prevents formula injection: a spreadsheet treats a cell that begins with `=`, `+`, `-` or `@` as a formula. One
/// that splits lines at `;` or at tabs may also begin a cell in the middle of the text.
fn as_plain_text(text: &str) -> String {
    let (mut plain, mut may_begin_cell) = (String::new(), true);
    for letter in text.chars() {
        if may_begin_cell && "=+-@＝＋－＠".contains(letter) {
            plain.push('\'');
        }
        may_begin_cell =
            ";,\t\r\n".contains(letter) || (may_begin_cell && (letter.is_whitespace() || letter == '"'));
        plain.push(letter);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_becomes_a_formula() {
        for (name, cell) in [("=1+1", "'=1+1"), (" @a", " '@a"), ("a;\"-1", "a;\"'-1"), ("a-b@c", "a-b@c")] {
            assert_eq!(as_plain_text(name), cell);
        }
    }
}
