//! A step's answer: the fields of the WIT's result, after `ok`.

use crate::io::spelling;
use azconn::{Batch, Error, FetchedObject, FolderProgress, Payload, redact};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// The fields that hold text for people, somewhere inside. The others hold the user's data.
const PROSE: [&str; 6] = ["error", "warning", "warnings", "problems", "probes", "events"];

#[derive(Default)]
pub struct Answer {
    fields: Map<String, Value>,
    pub error: Option<Error>,
}

impl Answer {
    /// A record's own `error` field becomes the answer's, or its `warning` if the data is complete.
    pub fn of(record: impl Serialize) -> Self {
        let Value::Object(mut fields) = json!(record) else { return Self::default() };
        let mut error: Option<Error> =
            fields.shift_remove("error").and_then(|error| serde_json::from_value(error).ok());
        if let Some(warning) = error.take_if(|error| error.is_warning()) {
            fields.insert("warning".to_owned(), json!(warning));
        }
        Self { fields, error }
    }

    /// A batch that carries an error is a failed step, whatever else it holds.
    pub fn of_batch(batch: Batch) -> Self {
        let error = batch.problems.iter().find(|problem| !problem.is_warning()).cloned();
        Self { error, ..Self::of(batch) }
    }

    /// As [`Self::of_batch`].
    pub fn of_folder(progress: FolderProgress) -> Self {
        let error = progress.problems.iter().find(|problem| !problem.is_warning()).cloned();
        Self { error, ..Self::of(progress) }
    }

    /// Like a message, an object's content is `text` if it is UTF-8, and otherwise `base64`.
    fn of_object(FetchedObject { object, bytes, error }: FetchedObject) -> Self {
        let content = bytes.map(|bytes| match String::from_utf8(bytes) {
            Ok(text) => Payload::text(text),
            Err(not_text) => Payload::bytes(not_text.into_bytes()),
        });
        let mut fields = Self::of(object).fields;
        fields.append(&mut Self::of(content).fields);
        Self { fields, error }
    }

    pub fn with_error(self, error: Option<Error>) -> Self {
        Self { error, ..self }
    }

    /// Adds problems that did not make the step itself fail.
    pub fn with_problems(mut self, problems: Vec<Error>) -> Self {
        if !problems.is_empty()
            && let Value::Array(listed) = self.fields.entry("problems").or_insert(json!([]))
        {
            listed.extend(problems.iter().map(|problem| json!(problem)));
        }
        self
    }

    pub fn into_json(mut self) -> Map<String, Value> {
        let mut answer = Map::from_iter([("ok".to_owned(), self.error.is_none().into())]);
        if let Some(error) = self.error {
            answer.insert("error".to_owned(), json!(error));
        }
        answer.append(&mut self.fields);
        for name in PROSE {
            if let Some(prose) = answer.get_mut(name) {
                spell(prose);
            }
        }
        answer
    }
}

fn spell(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact(&spelling::spell(text)),
        Value::Array(items) => items.iter_mut().for_each(spell),
        Value::Object(fields) => {
            for (name, field) in fields {
                // These are names of objects and ids, in which a backtick is only a character.
                if name != "subjects" {
                    spell(field);
                }
            }
        }
        _ => {}
    }
}

impl From<azconn::Answer> for Answer {
    fn from(answer: azconn::Answer) -> Self {
        use azconn::Answer as Result;
        match answer {
            Result::Nothing | Result::Handle(_) => Self::default(),
            Result::Count(count) => Self::of(json!({ "count": count })),
            Result::Chunk(bytes) => Self::of(Payload { bytes, ..Payload::default() }),
            Result::Batch(batch) => Self::of_batch(batch),
            Result::FetchedObject(fetched) => Self::of_object(fetched),
            Result::Probes(probes) => {
                let mut errors = probes.iter().filter_map(|probe| probe.error.clone());
                Self::of(json!({ "probes": probes })).with_error(errors.find(|error| !error.is_warning()))
            }
            // Any other case holds a record, which JSON puts under the case's name.
            record => Self::of(
                json!(record).as_object_mut().and_then(|case| case.values_mut().next()).map(Value::take),
            ),
        }
    }
}

/// The counts of work that was partly done stand where they would after a success.
impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        let counts = error.done.iter().map(|(name, count)| (name.replace('-', "_"), json!(count)));
        let mut fields = Map::from_iter(counts);
        // A success has a list under this name, and a field has one type.
        fields.shift_remove("changed_objects");
        Self { fields, error: Some(error) }
    }
}
