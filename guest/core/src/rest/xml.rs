//! Reading Azure's XML without trimming or normalising its text.

use super::garbled;
use crate::error::Result;
use azconn_wit::NamePage;
use quick_xml::{
    Reader,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};

const MAX_DEPTH: usize = 32;

/// An element that has just closed.
pub struct Element<'a> {
    /// The name of the element around it.
    pub parent: &'a str,
    /// Its own name.
    pub name: &'a str,
    /// The text since the last tag.
    pub text: &'a str,
    tag: &'a BytesStart<'a>,
}

impl Element<'_> {
    /// Whether an attribute is `true`.
    pub fn has_flag(&self, attribute: &str) -> bool {
        self.tag.try_get_attribute(attribute).ok().flatten().is_some_and(|flag| flag.value == "true")
    }
}

/// Visits every element below `root`, children first. Fails unless the document is whole.
pub fn walk(document: &[u8], root: &str, visit: &mut dyn FnMut(Element) -> Result<()>) -> Result<()> {
    let document = encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(document);
    let document = document.ok_or_else(|| garbled("it is not UTF-8"))?;
    let mut reader = Reader::from_str(&document);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<BytesStart> = Vec::new();
    let mut text = String::new();
    let malformed = || garbled(format!("it is not a whole <{root}> document"));
    loop {
        match reader.read_event().map_err(|_| malformed())? {
            Event::Start(tag)
                if open.len() < MAX_DEPTH && (!open.is_empty() || tag.name().as_ref() == root) =>
            {
                open.push(tag);
                text.clear();
            }
            Event::End(_) => {
                let tag = open.pop().ok_or_else(malformed)?;
                let Some(parent) = open.last() else { return Ok(()) };
                visit(Element { parent: parent.name().0, name: tag.name().0, text: &text, tag: &tag })?;
                text.clear();
            }
            Event::Text(piece) => text.push_str(&piece),
            Event::CData(piece) => text.push_str(&piece),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(|_| malformed())? {
                Some(character) => text.push(character),
                None => text.push_str(resolve_xml_entity(&entity).ok_or_else(malformed)?),
            },
            Event::Decl(_) | Event::Comment(_) | Event::PI(_) => {}
            _ => return Err(malformed()),
        }
    }
}

/// A page of queue or container names.
pub fn parse_names(document: &[u8]) -> Result<NamePage> {
    let mut page = NamePage::default();
    walk(document, "EnumerationResults", &mut |element| {
        match (element.parent, element.name) {
            ("Queue" | "Container", "Name") => page.names.push(element.text.to_owned()),
            ("EnumerationResults", "NextMarker") if !element.text.is_empty() => {
                page.next = Some(element.text.to_owned())
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(page)
}
