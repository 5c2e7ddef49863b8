//! Modules depend one way: down the table in docs/architecture.md.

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

/// The files that `file` imports from, as far as they are among `files`. A `mod.rs` only passes names on, so a
/// name from another folder counts as a use of the file that defines it.
fn imports(file: &Path, files: &[PathBuf], root: &Path) -> Vec<PathBuf> {
    let source = fs::read_to_string(file).unwrap();
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut used = Vec::new();
    for statement in source.split("\nuse ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
        let (base, rest) = match statement.split_once("::") {
            Some(("super", rest)) => (file.parent().unwrap(), rest),
            Some(("crate", rest)) => (root, rest),
            _ => continue,
        };
        let (path, names) = rest.split_once('{').unwrap_or((rest, ""));
        for name in names.split(',').map(|name| name.trim_matches([' ', '\n', '}'])) {
            let whole = format!("{path}{name}");
            let mut place = base.to_owned();
            for segment in whole.split("::") {
                if place.join(segment).is_dir() {
                    place.push(segment);
                    continue;
                }
                let defines = |text: &str| {
                    text.split(';')
                        .find(|it| it.contains(" use ") && has_word(it, segment))
                        .map(str::to_owned)
                };
                let passed_on = fs::read_to_string(place.join("mod.rs")).ok().and_then(|text| defines(&text));
                let module = passed_on.as_ref().and_then(|it| it.split(" use ").last()?.split("::").next());
                used.extend(
                    [Some(segment), module].into_iter().flatten().map(|it| place.join(format!("{it}.rs"))),
                );
                break;
            }
        }
    }
    used.retain(|other| files.contains(other) && other != file);
    used
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == word)
}

#[test]
fn the_files_of_the_core_import_each_other_in_one_direction() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files: Vec<_> =
        ["engine", "queue", "task", "agents"].iter().flat_map(|it| sources(&root.join(it))).collect();
    files.retain(|file| {
        !file.ends_with("mod.rs") && !file.strip_prefix(&root).unwrap().to_string_lossy().contains("tests")
    });
    let mut graph: Vec<_> = files.iter().map(|file| (file, imports(file, &files, &root))).collect();
    assert!(
        graph.iter().map(|(_, used)| used.len()).sum::<usize>() > files.len(),
        "the imports were not found"
    );
    // A file that uses none of those that are left cannot be in a cycle.
    while let Some(index) =
        graph.iter().position(|(_, used)| !graph.iter().any(|(file, _)| used.contains(file)))
    {
        graph.remove(index);
    }
    assert!(graph.is_empty(), "there is a cycle among {graph:#?}");
}
