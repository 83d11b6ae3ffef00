//! Letting each interface spell the options that a message names.

/// Replaces each `` `name` `` or `` `name: value` `` in a message by what `spell` makes of the text
/// between the backticks. Text in double quotes is the user's, and is left alone.
pub fn respell(message: &str, spell: impl Fn(&str) -> String) -> String {
    let mut respelt = String::with_capacity(message.len());
    let (mut rest, mut in_quotes) = (message, false);
    while let Some(at) = rest.find(['`', '"', '\\']) {
        respelt += &rest[..at];
        rest = &rest[at..];
        let mut length = 1;
        match rest.as_bytes()[0] {
            b'"' => in_quotes = !in_quotes,
            b'\\' if rest[1..].starts_with(['"', '\\']) => length = 2,
            b'`' if !in_quotes => {
                if let Some((name, after)) = rest[1..].split_once('`') {
                    respelt += &spell(name);
                    rest = after;
                    continue;
                }
            }
            _ => {}
        }
        respelt += &rest[..length];
        rest = &rest[length..];
    }
    respelt + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_are_respelt_and_quoted_names_are_not() {
        let respelt =
            super::respell(r#"object "a\"`b`\\": use `overwrite` or `"#, |name| format!("--{name}"));
        assert_eq!(respelt, r#"object "a\"`b`\\": use --overwrite or `"#);
    }
}
