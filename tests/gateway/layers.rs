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
        let text = fs::read_to_string(file).unwrap();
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

    fn defines(&self, name: &str) -> bool {
        let keywords = ["struct", "enum", "trait", "type", "const", "fn"];
        let is_whole = |text: &str| !text.starts_with(is_in_name);
        keywords.iter().any(|keyword| self.body.split(&format!("{keyword} {name}")).skip(1).any(is_whole))
    }

    /// `path`, with its first name replaced by the path that this file imports it from.
    fn expand(&self, path: &str) -> Option<String> {
        let first = path.split("::").next()?;
        let ending = format!("::{first}");
        let import = self.imports.iter().find(|import| import.ends_with(&ending))?;
        Some(format!("{import}{}", &path[first.len()..]))
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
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

/// Every file under `src/`.
struct Crate {
    root: PathBuf,
    files: BTreeMap<PathBuf, Source>,
}

impl Crate {
    /// The file that defines what `path` means in `file`, following re-exports. `None` if it is in another crate.
    fn definition(&self, path: &str, file: &Path) -> Option<PathBuf> {
        let mut module =
            if file.ends_with("mod.rs") { file.parent()?.to_owned() } else { file.with_extension("") };
        let segments: Vec<_> = path.split("::").collect();
        for (index, &segment) in segments.iter().enumerate() {
            let (folder, single_file) = (module.join(segment), module.join(format!("{segment}.rs")));
            match segment {
                "" | "*" => return None,
                "crate" => module.clone_from(&self.root),
                "super" => _ = module.pop(),
                _ if self.files.contains_key(&folder.join("mod.rs")) => module = folder,
                _ if self.files.contains_key(&single_file) => return Some(single_file),
                _ if index == 0 => return None,
                _ => return self.definition_in_folder(&segments[index..], &module),
            }
        }
        None
    }

    /// The same for a name that the folder's `mod.rs` defines or passes on.
    fn definition_in_folder(&self, segments: &[&str], folder: &Path) -> Option<PathBuf> {
        let parent = folder.join("mod.rs");
        let source = self.files.get(&parent)?;
        if let Some(path) = source.expand(&segments.join("::")) {
            return self.definition(&path, &parent);
        }
        let globs = source.imports.iter().filter_map(|import| import.strip_suffix("::*"));
        let defines = |file: &PathBuf| self.files.get(file).is_some_and(|it| it.defines(segments[0]));
        globs.map(|name| folder.join(format!("{name}.rs"))).find(defines).or(Some(parent))
    }

    /// The other files that `file` uses. A re-export in a `mod.rs` is not a use. Names that `file` gets from a
    /// folder by `*` are not seen.
    fn dependencies(&self, file: &Path) -> BTreeSet<PathBuf> {
        let source = &self.files[file];
        let words: BTreeSet<_> = source.body.split(|it: char| !is_in_name(it) && it != ':').collect();
        let as_path =
            |word: &str| source.expand(word).or_else(|| word.contains("::").then(|| word.to_owned()));
        let mut paths: BTreeSet<_> = words.into_iter().filter_map(as_path).collect();
        if !file.ends_with("mod.rs") {
            paths.extend(source.imports.iter().cloned());
        }
        paths.iter().filter_map(|path| self.definition(path, file)).filter(|used| used != file).collect()
    }
}

#[test]
fn the_files_of_a_module_use_each_other_in_one_direction() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_checked = |file: &Path| {
        let file = file.strip_prefix(&root).unwrap();
        let is_test = ["tests", "contract"].iter().any(|name| file.to_string_lossy().contains(name));
        !is_test && !UNCHECKED.iter().any(|module| file.starts_with(module))
    };
    let files = sources(&root).into_iter().map(|file| (file.clone(), Source::read(&file))).collect();
    let all = Crate { root: root.clone(), files };
    let checked = all.files.keys().filter(|file| is_checked(file));
    let mut graph: BTreeMap<_, _> = checked.map(|file| (file.clone(), all.dependencies(file))).collect();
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
