//! Modules depend one way, down the table in docs/architecture.md, and so do the files within a module.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned())),
    }
}

/// The first name of each path that begins with `crate::`, or of each in a group such as `crate::{a, b::c}`.
fn modules_named(source: &str) -> impl Iterator<Item = &str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next())
}

#[test]
fn each_module_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let row = |line| str::strip_prefix(line, "| `")?.split_once("/` |").map(|(module, _)| module);
    let layers: Vec<_> = page.lines().filter_map(row).collect();
    for entry in fs::read_dir(root.join("src")).unwrap().map(Result::unwrap).filter(|it| it.path().is_dir()) {
        let module = entry.file_name().into_string().unwrap();
        let rank = layers.iter().position(|it| *it == module);
        let above = &layers[..rank.unwrap_or_else(|| panic!("the table lacks {module}"))];
        for file in sources(&entry.path()) {
            for used in modules_named(&fs::read_to_string(&file).unwrap()) {
                assert!(!above.contains(&used), "{} uses {used}, which is above it", file.display());
            }
        }
    }
}

/// The modules whose files are not checked for cycles.
const UNCHECKED: [&str; 2] = ["admin", "telemetry"];

/// A file's code, without its comments and inline tests.
struct Source {
    /// The path of each name that it imports or re-exports.
    imports: Vec<String>,
    /// All but the `use` and `mod` statements.
    body: String,
}

impl Source {
    fn read(file: &Path) -> Self {
        let text = fs::read_to_string(file).unwrap_or_default();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let mut lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        let (mut imports, mut body) = (Vec::new(), String::new());
        while let Some(line) = lines.next() {
            match line.split_once("use ").filter(|(before, _)| before.is_empty() || is_visibility(before)) {
                Some((_, start)) => {
                    let mut statement = start.to_owned();
                    while !statement.ends_with(';') {
                        statement += lines.next().unwrap();
                    }
                    imports.extend(paths_in(&statement));
                }
                None if line.contains("mod ") && line.ends_with(';') => {}
                None => body.extend([line, "\n"]),
            }
        }
        Self { imports, body }
    }

    /// `path`, with its first name replaced by the path that this file imports it from.
    fn expand(&self, path: &str) -> Option<String> {
        let first = path.split("::").next()?;
        let ending = format!("::{first}");
        let import = self.imports.iter().find(|import| import.ends_with(&ending))?;
        Some(format!("{import}{}", &path[first.len()..]))
    }
}

fn is_visibility(text: &str) -> bool {
    text == "pub " || (text.starts_with("pub(") && text.ends_with(") "))
}

/// `a::{self, b, c::d};` gives `a`, `a::b` and `a::c::d`.
fn paths_in(statement: &str) -> Vec<String> {
    let (mut prefixes, mut paths) = (Vec::new(), Vec::new());
    for piece in statement.split_inclusive(['{', '}', ',', ';']) {
        let (text, end) = piece.split_at(piece.len() - 1);
        match text.split_whitespace().next() {
            Some(prefix) if end == "{" => prefixes.push(prefix),
            Some(name) => paths.push((prefixes.concat() + name).trim_end_matches("::self").to_owned()),
            None => {}
        }
        if end == "}" {
            prefixes.pop();
        }
    }
    paths
}

/// The file that defines what `path` means in `file`, following re-exports. `None` for another crate's.
fn definition(path: &str, file: &Path, root: &Path) -> Option<PathBuf> {
    let mut module =
        if file.ends_with("mod.rs") { file.parent()?.to_owned() } else { file.with_extension("") };
    let segments: Vec<_> = path.split("::").collect();
    for (index, &segment) in segments.iter().enumerate() {
        let child = module.join(segment);
        match segment {
            "" | "*" => return None,
            "crate" => module = root.to_owned(),
            "super" => _ = module.pop(),
            _ if child.is_dir() => module = child,
            _ if child.with_extension("rs").exists() => return Some(child.with_extension("rs")),
            _ if index == 0 => return None,
            _ => {
                let parent = module.join("mod.rs");
                return match Source::read(&parent).expand(&segments[index..].join("::")) {
                    Some(exported) => definition(&exported, &parent, root),
                    None => Some(parent),
                };
            }
        }
    }
    None
}

/// The other files that `file` uses. A re-export in a `mod.rs` is not a use, and `*` imports are not followed.
fn dependencies(file: &Path, root: &Path) -> BTreeSet<PathBuf> {
    let source = Source::read(file);
    let words: BTreeSet<_> =
        source.body.split(|it: char| !it.is_alphanumeric() && it != '_' && it != ':').collect();
    let mut paths: BTreeSet<_> = words
        .into_iter()
        .filter_map(|word| source.expand(word).or_else(|| word.contains("::").then(|| word.to_owned())))
        .collect();
    if !file.ends_with("mod.rs") {
        paths.extend(source.imports);
    }
    paths.iter().filter_map(|path| definition(path, file, root)).filter(|used| used != file).collect()
}

#[test]
fn the_files_of_a_module_use_each_other_in_one_direction() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_checked = |file: &PathBuf| {
        let file = file.strip_prefix(&root).unwrap();
        let is_test = ["tests", "contract"].iter().any(|name| file.to_string_lossy().contains(name));
        !is_test && !UNCHECKED.iter().any(|module| file.starts_with(module))
    };
    let files = sources(&root).into_iter().filter(is_checked);
    let mut graph: BTreeMap<_, _> = files.map(|file| (file.clone(), dependencies(&file, &root))).collect();
    assert!(graph.values().map(BTreeSet::len).sum::<usize>() > graph.len(), "the imports were not found");
    // A file in a cycle both uses and is used by one that is left. Remove the others until none can be removed.
    loop {
        let left = graph.clone();
        graph.retain(|file, used| {
            used.retain(|other| left.contains_key(other));
            !used.is_empty() && left.values().any(|used| used.contains(file))
        });
        if graph.len() == left.len() {
            break;
        }
    }
    assert!(graph.is_empty(), "there is a cycle among {graph:#?}");
}
