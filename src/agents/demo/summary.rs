//! An extractive summary: the sentences whose words recur most, in their own order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::LazyLock;

const MOST_SENTENCES: usize = 5;

/// A text with no full stops is cut into pieces of about this many bytes.
const LONGEST_SENTENCE: usize = 1000;

const ABBREVIATIONS: [&str; 8] = ["Dr.", "Mr.", "Mrs.", "Ms.", "Prof.", "e.g.", "i.e.", "vs."];

static COMMON_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "about also and are been but can for from had has have her his its not our she than that the their them then \
     there these they this was were what when which who will with would you your"
        .split(' ')
        .collect()
});

/// The chosen sentences, and how many the text has.
pub(super) fn summarize(text: &str) -> (Vec<String>, usize) {
    let mut frequency = HashMap::<String, usize>::new();
    for word in words(text) {
        *frequency.entry(word).or_default() += 1;
    }
    let total = sentences(text).count();
    let wanted = total.div_ceil(3).clamp(2, MOST_SENTENCES);
    let mut best = BinaryHeap::new();
    for (position, sentence) in sentences(text).enumerate() {
        let distinct: HashSet<_> = words(sentence).collect();
        let weight: usize = distinct.iter().filter_map(|word| frequency.get(word)).sum();
        // The mean, damped so that a heading of one frequent word does not beat a sentence.
        best.push((Reverse(weight * 1000 / (distinct.len() + 3)), position, sentence));
        if best.len() > wanted {
            best.pop();
        }
    }
    let mut best = best.into_vec();
    best.sort_by_key(|&(_, position, _)| position);
    let on_one_line = |sentence: &str| sentence.split_whitespace().collect::<Vec<_>>().join(" ");
    (best.into_iter().map(|(_, _, sentence)| on_one_line(sentence)).collect(), total)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let long_words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
    long_words.map(str::to_lowercase).filter(|word| !COMMON_WORDS.contains(word.as_str()))
}

pub(super) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let sentence;
        (sentence, rest) = rest.split_at(sentence_length(rest));
        (!sentence.is_empty()).then_some(sentence)
    })
}

fn sentence_length(text: &str) -> usize {
    let mut after_space = 0;
    for (at, letter) in text.char_indices() {
        let (so_far, tail) = text.split_at(at + letter.len_utf8());
        if "。！？".contains(letter) {
            return so_far.len();
        }
        if !letter.is_whitespace() {
            continue;
        }
        let word = text[after_space..at].trim_end_matches(['"', '\'', '”', '’', ')']);
        let is_stop = word.ends_with(['.', '!', '?']) && !ABBREVIATIONS.contains(&word);
        let next_line = (letter == '\n').then(|| tail.trim_start_matches([' ', '\t', '\r']));
        let ends_block =
            next_line.is_some_and(|line| line.starts_with(['\n', '#']) || line.starts_with("- "));
        if is_stop || ends_block || at >= LONGEST_SENTENCE {
            return at;
        }
        after_space = so_far.len();
    }
    text.len()
}
