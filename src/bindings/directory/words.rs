//! Searches cards by word prefix, ignoring letter case.

use crate::protocol::{AgentCard, Error, Result};

/// The most words in a query.
const QUERY_WORDS: usize = 64;

/// How many of a card's words are searched.
const CARD_WORDS: usize = 10_000;

/// The weight of a match, by the field of the card that it is in.
const IN_NAME: usize = 8;
const IN_LABEL: usize = 4;
const IN_DESCRIPTION: usize = 2;
const IN_DETAIL: usize = 1;

/// In a query of several words, a word shorter than this, such as "a" or "in", must match a whole word.
const MIN_PREFIX_LENGTH: usize = 3;

#[derive(Default)]
pub(in crate::bindings) struct Query(Vec<String>);

/// The words of one card, sorted and without duplicates, each with its highest weight.
pub(super) struct WordIndex(Vec<(String, usize)>);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Score {
    /// How many of the query's words were found.
    pub words: usize,
    pub weight: usize,
}

impl Query {
    /// Parses a query. `field` names it in errors.
    pub(in crate::bindings) fn read(field: &str, text: &str) -> Result<Self> {
        let mut words: Vec<_> = split(text).take(QUERY_WORDS + 1).collect();
        if words.is_empty() {
            // A query of only punctuation must find nothing. With no words it would find everything.
            words.extend(text.split_whitespace().next().map(str::to_owned));
        }
        if words.len() > QUERY_WORDS {
            return Err(Error::invalid(field, format_args!("has more than {QUERY_WORDS} words")));
        }
        Ok(Self(words))
    }

    pub(super) fn word_count(&self) -> usize {
        self.0.len()
    }
}

impl WordIndex {
    pub(super) fn of(name: &str, card: &AgentCard) -> Self {
        let mut texts = vec![(name, IN_NAME), (&card.name, IN_NAME), (&card.description, IN_DESCRIPTION)];
        for skill in &card.skills {
            texts.extend([&skill.id, &skill.name].into_iter().chain(&skill.tags).map(|it| (&**it, IN_LABEL)));
            texts.push((&skill.description, IN_DETAIL));
        }
        let weighted =
            texts.into_iter().flat_map(|(text, weight)| split(text).map(move |word| (word, weight)));
        let mut words: Vec<_> = weighted.take(CARD_WORDS).collect();
        words.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
        words.dedup_by(|later, first| later.0 == first.0);
        Self(words)
    }

    pub(super) fn score(&self, query: &Query) -> Score {
        let best_weight = |wanted: &String| {
            let from_wanted = &self.0[self.0.partition_point(|(word, _)| word < wanted)..];
            let may_begin = query.0.len() == 1 || wanted.chars().count() >= MIN_PREFIX_LENGTH;
            let matches = from_wanted
                .iter()
                .take_while(|(word, _)| word == wanted || (may_begin && word.starts_with(wanted)));
            // Within one field, a whole word ranks above a prefix.
            matches.map(|(word, weight)| 2 * weight + usize::from(word == wanted)).max()
        };
        let weights = query.0.iter().filter_map(best_weight);
        weights
            .fold(Score::default(), |sum, weight| Score { words: sum.words + 1, weight: sum.weight + weight })
    }
}

/// Chinese and Japanese have no spaces, so each of their characters counts as a word.
fn split(text: &str) -> impl Iterator<Item = String> {
    let stands_alone = |letter| matches!(letter, '\u{3040}'..='\u{9FFF}');
    let runs = text
        .split(|letter: char| !letter.is_alphanumeric())
        .flat_map(move |run| run.split_inclusive(stands_alone));
    let apart = runs.flat_map(move |run| {
        let rest = run.strip_suffix(stands_alone).unwrap_or(run);
        [rest, &run[rest.len()..]]
    });
    apart.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_beginnings_of_words_match() {
        let card = AgentCard {
            description: "Übersetzt PDF文件; reviews code_diffs".into(),
            ..Default::default()
        };
        let found = |query| WordIndex::of("legal-eu", &card).score(&Query::read("q", query).unwrap()).words;
        for query in ["LEG", "eu", "übers", "pdf", "件", "Review", "diff"] {
            assert_eq!(found(query), 1, "{query}");
        }
        assert_eq!(["view", "gal", "codes"].map(found), [0; 3]);
        assert_eq!(found("review, my code!"), 2);
    }
}
