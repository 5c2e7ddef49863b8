//! Artifacts as files. An agent suggests a name, but never picks the folder or replaces a file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{CommandError, ExitStatus, Result};
use crate::protocol::{Artifact, Content, Part};

/// The most bytes in a name's stem or extension, so that the whole name fits any file system.
const FILE_NAME_LENGTH: usize = 100;

/// The parts of an artifact that make one file.
pub(super) struct ArtifactFile<'a> {
    artifact: &'a Artifact,
    /// Never empty.
    parts: &'a [Part],
}

/// The files in these artifacts. Links are left out, and never fetched.
pub(super) fn files_in(artifacts: &[Artifact]) -> impl Iterator<Item = ArtifactFile<'_>> {
    let all = artifacts.iter().flat_map(|artifact| {
        artifact.parts.chunk_by(continues).map(move |parts| ArtifactFile { artifact, parts })
    });
    all.filter(|artifact_file| !matches!(artifact_file.parts[0].content, Some(Content::Url(_)) | None))
}

/// Whether `next` is a further chunk of the same text or file.
fn continues(part: &Part, next: &Part) -> bool {
    let is_same_name = part.filename == next.filename;
    let is_bare = next.filename.is_empty() && next.media_type.is_empty();
    match (&part.content, &next.content) {
        (Some(Content::Text(_)), Some(Content::Text(_))) => is_same_name || is_bare,
        (Some(Content::Raw(_)), Some(Content::Raw(_))) => {
            is_bare || (is_same_name && !next.filename.is_empty())
        }
        _ => false,
    }
}

impl ArtifactFile<'_> {
    /// Whether it is bytes, which stdout does not show.
    pub(super) fn is_file(&self) -> bool {
        matches!(self.parts[0].content, Some(Content::Raw(_)))
    }

    pub(super) fn size(&self) -> usize {
        self.chunks().map(<[u8]>::len).sum()
    }

    pub(super) fn name(&self) -> String {
        let (stem, extension) = self.split_name();
        format!("{stem}{extension}")
    }

    fn split_name(&self) -> (String, String) {
        let (part, artifact) = (&self.parts[0], self.artifact);
        let names = [&part.filename, &artifact.name, &artifact.artifact_id];
        let (stem, extension) =
            safe_name(names.into_iter().find(|name| !name.is_empty()).map_or("", |name| name));
        let implied = || extension_for(part).filter(|_| part.filename.is_empty()).map(str::to_owned);
        (stem, extension.or_else(implied).map(|extension| format!(".{extension}")).unwrap_or_default())
    }

    fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|part| match &part.content {
            Some(Content::Text(text)) => text.as_bytes(),
            Some(Content::Data(data)) => data.as_str().as_bytes(),
            Some(Content::Raw(bytes)) => bytes,
            Some(Content::Url(_)) | None => &[],
        })
    }
}

pub(super) struct Folder {
    path: PathBuf,
    /// The last number that was tried for each name.
    taken: HashMap<(String, String), usize>,
}

impl Folder {
    pub(super) fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.to_owned(), taken: HashMap::new() })
    }

    /// Writes a new file, as `name-2.ext` and so on if the name is in use.
    pub(super) fn save(&mut self, artifact_file: &ArtifactFile) -> Result<PathBuf> {
        let (stem, extension) = artifact_file.split_name();
        let number = self.taken.entry((stem.clone(), extension.clone())).or_default();
        loop {
            *number += 1;
            let suffix = if *number == 1 { String::new() } else { format!("-{number}") };
            let path = self.path.join(format!("{stem}{suffix}{extension}"));
            // `create_new` also refuses to follow a symbolic link.
            let file = File::create_new(&path);
            match file.and_then(|mut file| artifact_file.chunks().try_for_each(|chunk| file.write_all(chunk)))
            {
                Ok(()) => return Ok(path),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(cannot_write(&path, &error)),
            }
        }
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> CommandError {
    ExitStatus::CannotWrite.because(format_args!("cannot write {}: {error}", path.display()))
}

/// A stem and an extension that name no other folder, no hidden file and nothing that a shell would act on.
fn safe_name(name: &str) -> (String, Option<String>) {
    let is_safe = |letter: char| letter.is_alphanumeric() || matches!(letter, '.' | '-');
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().replace(|letter| !is_safe(letter), "_");
    let name = Some(name.trim_matches(['.', '-'])).filter(|name| !name.is_empty()).unwrap_or("artifact");
    let cut = |text: &str| text[..text.floor_char_boundary(FILE_NAME_LENGTH)].to_owned();
    name.rsplit_once('.').map_or((cut(name), None), |(stem, extension)| (cut(stem), Some(cut(extension))))
}

fn extension_for(part: &Part) -> Option<&'static str> {
    let media_type = part.media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    match (&part.content, media_type.as_str()) {
        (Some(Content::Data(_)), _) => Some("json"),
        (Some(Content::Text(_)), "") | (_, "text/plain") => Some("txt"),
        (_, "application/octet-stream") => None,
        _ => {
            // The extensions are in alphabetical order, so prefer the one that the media type ends with.
            let known = mime_guess::get_mime_extensions_str(&media_type)?;
            known.iter().find(|extension| media_type.ends_with(*extension)).or(known.first()).copied()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(name: &str, media_type: &str, bytes: &'static str) -> Part {
        Part { filename: name.into(), media_type: media_type.into(), ..Content::Raw(bytes.into()).into() }
    }

    fn named(parts: Vec<Part>) -> Vec<(String, usize)> {
        files_in(&[Artifact::named("result", parts)])
            .map(|artifact_file| (artifact_file.name(), artifact_file.size()))
            .collect()
    }

    #[test]
    fn a_name_stays_in_its_folder() {
        for (name, safe) in [
            ("../../notes.txt", "notes.txt"),
            ("/tmp/notes.txt", "notes.txt"),
            (r"C:\Users\notes.txt", "notes.txt"),
            ("..", "artifact"),
            ("folder/", "artifact"),
            (".profile", "profile"),
            ("--help", "help"),
            ("a b\0\x1b$(c).tar.gz", "a_b____c_.tar.gz"),
            ("résumé.pdf", "résumé.pdf"),
            (&format!("{}.pdf", "é".repeat(300)), &format!("{}.pdf", "é".repeat(50))),
        ] {
            assert_eq!(named(vec![file(name, "", "")]), [(safe.to_owned(), 0)], "{name}");
        }
    }

    #[test]
    fn chunks_are_joined_and_separate_files_are_not() {
        let parts = vec![
            file("a.bin", "", "1"),
            file("a.bin", "", "2"),
            file("", "", "3"),
            file("", "image/png", "4"),
            file("", "image/jpeg", "5"),
            Part::text("six"),
            Part::text("seven"),
        ];
        let expected = [("a.bin", 3), ("result.png", 1), ("result.jpeg", 1), ("result.txt", 8)];
        assert_eq!(named(parts), expected.map(|(name, size)| (name.to_owned(), size)));
    }
}
