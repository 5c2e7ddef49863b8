//! JSON Schemas for artifacts, by artifact name.

use std::collections::BTreeMap;
use std::sync::Arc;

use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};

use crate::protocol::{AgentExtension, Artifact, Content, Part, Struct};

/// The extension through which a card declares its schemas.
const EXTENSION: &str = "urn:a2a-gateway:artifact-schemas:v1";

#[derive(Clone, Default)]
pub(crate) struct Schemas {
    validators: Arc<BTreeMap<String, Validator>>,
    declaration: Option<Struct>,
}

impl Schemas {
    pub(crate) fn compile(schemas: BTreeMap<String, Value>) -> Result<Self, String> {
        if schemas.is_empty() {
            return Ok(Self::default());
        }
        let declaration = Struct::new(&json!({"schemas": schemas})).map_err(|error| error.to_string())?;
        // Agents' output is matched in linear time, and a `$ref` reaches no file or host.
        let options = jsonschema::options().with_pattern_options(PatternOptions::regex()).offline();
        let compile = |(name, schema): (String, Value)| match options.build(&schema) {
            Ok(validator) => Ok((name, validator)),
            Err(error) => Err(format!("the schema of artifact {name:?} is not valid: {error}")),
        };
        let validators = schemas.into_iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { validators: Arc::new(validators), declaration: Some(declaration) })
    }

    pub(crate) fn extension(&self) -> Option<AgentExtension> {
        Some(AgentExtension {
            uri: EXTENSION.to_owned(),
            description: "The JSON in each named artifact's parts matches its schema.".to_owned(),
            required: false,
            params: Some(self.declaration.clone()?),
        })
    }

    /// Checks a new artifact, or a chunk that is appended to `extended`.
    pub(crate) fn check_chunk(&self, extended: Option<&Artifact>, chunk: &Artifact) -> Result<(), String> {
        match extended {
            Some(old) if chunk.name.is_empty() || chunk.name == old.name => {
                self.check(&old.name, &chunk.parts)
            }
            // A chunk that names the artifact brings the earlier parts under that name's schema.
            Some(old) => self.check(&chunk.name, &old.parts).and(self.check(&chunk.name, &chunk.parts)),
            None => self.check(&chunk.name, &chunk.parts),
        }
    }

    /// Says which path breaks which rule, without quoting the data.
    fn check(&self, name: &str, parts: &[Part]) -> Result<(), String> {
        let Some(validator) = self.validators.get(name) else { return Ok(()) };
        for part in parts {
            let unsaved;
            let json = match (&part.content, part.as_stored_file()) {
                (Some(Content::Data(data)), None) => data.as_str().as_bytes(),
                _ if !part.media_type.eq_ignore_ascii_case("application/json") => continue,
                (Some(Content::Raw(bytes)), _) => bytes,
                // One that was fetched came as a URL, and those are not checked.
                (_, Some(file)) if file.source.is_none() => {
                    unsaved = file.unsaved().ok_or_else(|| {
                        format!(
                            "artifact {name:?} got its name after its file was stored, too late to check it"
                        )
                    })?;
                    &unsaved
                }
                _ => continue,
            };
            let data = serde_json::from_slice(json).map_err(|error| {
                format!("artifact {name:?} must match its schema, but is not JSON: {error}")
            })?;
            validator.validate(&data).map_err(|error| {
                let (path, rule) = (error.instance_path().as_str(), error.schema_path());
                let path = if path.is_empty() { "/" } else { path };
                format!("artifact {name:?} breaks its schema at {path} (rule {rule}): {}", error.masked())
            })?;
        }
        Ok(())
    }
}
