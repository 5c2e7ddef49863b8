//! Finds and masks matches, in one text or in one that is spread over parts and may go on. No I/O.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

use super::pattern::Pattern;
use super::{card, texts};
use crate::protocol::{Content, Part};

pub(super) const MASK: &str = "[masked]";

/// Stands in for a part that has no text, so that the texts around it are not read as one.
const GAP: &str = "\0";

/// A longer undecided text is looked at again only when it has grown by an eighth, or that would take quadratic time.
const ALWAYS_LOOKED_AT: usize = 1024;

/// One search takes linear time, but a pattern such as `\w+@|\d` reads to the end of a text for each of its matches.
/// So the searches of a text get this long, and a microsecond for each byte.
const SEARCH_TIME: Duration = Duration::from_millis(250);
const MATCHES_BETWEEN_CLOCK_READINGS: usize = 64;

/// How many characters before a match can decide whether it is one.
const CONTEXT: usize = r"\u0020".len();

pub(super) struct Rule {
    pub name: Arc<str>,
    pub detector: Detector,
    pub action: Action,
}

pub(super) enum Detector {
    CardNumber,
    Pattern(Pattern),
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Block,
    Mask,
}

/// Why content was not let through. It has the filter's name, and nothing of the content.
#[derive(Debug)]
pub(super) enum Stop {
    Blocked(Arc<str>),
    /// Its service gave no verdict, for this reason.
    Failed(Arc<str>, String),
}

#[derive(Clone, Default)]
pub(super) struct Rules(pub Vec<Arc<Rule>>);

/// What is remembered of a text that comes in pieces.
#[derive(Clone, Default)]
pub(super) struct Reading {
    /// The last characters that have been let through, as they came.
    before: String,
    /// Bytes that have come since, and how many of those were undecided at the last look.
    held: usize,
    undecided: usize,
}

/// How the parts of one look stand to each other.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    /// Whether each may be a text of its own too.
    pub may_be_apart: bool,
    /// `None` if the text has ended. Otherwise, for a number of bytes at its end, how many have to be held with them.
    pub held_with: Option<&'a dyn Fn(usize) -> usize>,
}

type Match<'a> = (Range<usize>, Option<&'a Arc<str>>);

impl Rule {
    /// Each with the rule's name if it blocks. When time runs out, the rest of the text is a match that blocks.
    fn matches<'a>(&'a self, text: &'a str, mut from: usize) -> impl Iterator<Item = Match<'a>> + 'a {
        let (mut count, mut started) = (0_usize, None);
        std::iter::from_fn(move || {
            let found = match &self.detector {
                Detector::CardNumber => card::find(text.as_bytes(), from),
                Detector::Pattern(pattern) => pattern.find(text, from),
            }?;
            count += 1;
            let is_late = count.is_multiple_of(MATCHES_BETWEEN_CLOCK_READINGS)
                && started.get_or_insert_with(Instant::now).elapsed()
                    > SEARCH_TIME + Duration::from_micros(text.len() as u64);
            from = if is_late { text.len() } else { found.end };
            Some((found.start..from, (is_late || self.action == Action::Block).then_some(&self.name)))
        })
    }

    fn undecided_from(&self, text: &str, from: usize) -> usize {
        match &self.detector {
            Detector::CardNumber => card::undecided_from(text.as_bytes(), from),
            Detector::Pattern(pattern) => pattern.undecided_from(text, from),
        }
    }
}

impl Rules {
    /// The text with every match masked, and the first of their rules that blocks. `None` if nothing matches.
    pub(super) fn masked(&self, text: &str) -> Option<(String, Option<Stop>)> {
        masked_by(self.0.iter(), text)
    }

    /// How much of a text is decided, if it may go on.
    pub(super) fn decided_length(&self, text: &str) -> usize {
        self.0.iter().map(|rule| rule.undecided_from(text, 0)).fold(text.len(), usize::min)
    }

    /// A card number that fills a part is one, whatever the parts beside it begin or end with.
    pub(super) fn check_cards_in(&self, part: &mut Part) -> Result<(), Stop> {
        let cards = self.0.iter().filter(|rule| matches!(rule.detector, Detector::CardNumber));
        match part.as_text().and_then(|text| masked_by(cards, text)) {
            Some((_, Some(stop))) => return Err(stop),
            Some((text, None)) => set_text(part, text),
            None => {}
        }
        Ok(())
    }

    /// Reads the texts of `parts` as one, and masks what is decided. Gives how many bytes at their end are not.
    pub(super) fn look_at(
        &self,
        reading: &mut Reading,
        parts: &mut [&mut Part],
        layout: Layout,
    ) -> Result<usize, Stop> {
        let texts: Vec<_> = parts.iter().map(|part| text_of(part)).collect();
        let whole = match (&*reading.before, &texts[..]) {
            ("", [only]) => Cow::Borrowed(*only),
            (before, _) => Cow::Owned(texts.iter().fold(before.to_owned(), |whole, text| whole + text)),
        };
        let first = reading.before.len();
        let spans =
            || texts.iter().scan(first, |end, text| Some(std::mem::replace(end, *end + text.len())..*end));
        let mut found = Vec::new();
        for rule in &self.0 {
            found.extend(rule.matches(&whole, first));
            for span in spans().filter(|span| layout.may_be_apart && span.len() < whole.len()) {
                let alone = rule.matches(&whole[span.clone()], 0);
                found.extend(
                    alone.map(|(range, blocker)| (span.start + range.start..span.start + range.end, blocker)),
                );
            }
        }
        found.sort_by_key(|(range, _)| range.start);

        let (mut masks, mut cut) = (merged(&found), whole.len());
        if let Some(held_with) = layout.held_with {
            let floor = |cut| whole.len() - held_with(whole.len() - cut);
            cut = floor(self.0.iter().map(|rule| rule.undecided_from(&whole, first)).fold(cut, usize::min));
            // A match is let through whole or not at all.
            while let Some(mask) = masks.pop_if(|mask| mask.end > cut) {
                cut = if mask.start < cut { floor(mask.start) } else { cut };
            }
        }
        if let Some(name) =
            found.iter().filter(|(range, _)| range.start < cut).find_map(|(_, blocker)| *blocker)
        {
            return Err(Stop::Blocked(name.clone()));
        }
        let changed: Vec<_> = spans()
            .enumerate()
            .filter_map(|(index, span)| Some((index, with_masks(&whole, span, &masks)?)))
            .collect();
        let undecided = whole.len() - cut;
        let kept = whole[..cut].char_indices().rev().take(CONTEXT).last().map_or(0, |(at, _)| at);
        *reading = Reading { before: whole[kept..cut].to_owned(), held: undecided, undecided };
        changed.into_iter().for_each(|(index, text)| set_text(parts[index], text));
        Ok(undecided)
    }
}

impl Reading {
    /// Notes more of the text. Returns whether it is time for another look.
    pub(super) fn add(&mut self, parts: &[Part]) -> bool {
        self.held += length(parts);
        self.undecided <= ALWAYS_LOOKED_AT || self.held >= self.undecided + self.undecided / 8
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }
}

/// A file in UTF-8 is a text too, since it may come in chunks.
pub(super) fn text_of(part: &Part) -> &str {
    match &part.content {
        Some(Content::Text(text)) => text,
        Some(Content::Raw(bytes)) => texts::utf8_in(bytes).map_or(GAP, |(_, text)| text),
        _ => GAP,
    }
}

pub(super) fn length(parts: &[Part]) -> usize {
    parts.iter().map(|part| text_of(part).len()).sum()
}

pub(super) fn set_text(part: &mut Part, text: String) {
    match &mut part.content {
        Some(Content::Text(old)) => *old = text,
        Some(Content::Raw(old)) => texts::set_utf8_in(old, &text),
        _ => {}
    }
}

fn masked_by<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>, text: &str) -> Option<(String, Option<Stop>)> {
    let mut found = Vec::new();
    rules.for_each(|rule| found.extend(rule.matches(text, 0)));
    found.sort_by_key(|(range, _)| range.start);
    let stop = found.iter().find_map(|(_, blocker)| blocker.cloned()).map(Stop::Blocked);
    Some((with_masks(text, 0..text.len(), &merged(&found))?, stop))
}

/// Matches that overlap become one mask.
fn merged<T>(sorted: &[(Range<usize>, T)]) -> Vec<Range<usize>> {
    let mut masks: Vec<Range<usize>> = Vec::new();
    for (range, _) in sorted {
        match masks.last_mut().filter(|last| range.start < last.end) {
            Some(last) => last.end = last.end.max(range.end),
            None => masks.push(range.clone()),
        }
    }
    masks
}

/// A span of the text, with a mask where a match begins. `None` if no match touches it.
fn with_masks(text: &str, span: Range<usize>, masks: &[Range<usize>]) -> Option<String> {
    let later = &masks[masks.partition_point(|mask| mask.end <= span.start)..];
    let mut touching = later.iter().take_while(|mask| mask.start < span.end).peekable();
    touching.peek()?;
    let (mut masked, mut at) = (String::new(), span.start);
    for mask in touching {
        if mask.start >= span.start {
            masked = masked + &text[at..mask.start] + MASK;
        }
        at = mask.end.min(span.end);
    }
    Some(masked + &text[at..span.end])
}
