//! The grammar of keys. `Job` holds keys made at run time to the same one.

const MAX_BYTES: usize = 200;

/// Checks a key as written, and returns what stands between the braces of each placeholder.
pub fn placeholders(key: &str) -> Result<Vec<&str>, String> {
    check_text(key)?;

    let mut paths = Vec::new();
    let mut rest = key;
    while let Some(brace) = rest.find(['{', '}']) {
        let (before, from_brace) = rest.split_at(brace);
        let (path, after) = from_brace
            .strip_prefix('{')
            .and_then(|inside| inside.split_once('}'))
            .ok_or("unmatched brace: a key has braces only around a placeholder, as in \"sync:{tenant}\"")?;
        check_path(path)?;
        if let Some(previous) = paths.last()
            && !before.contains(':')
        {
            return Err(format!(
                "two placeholders need a `:` between them, or different values could make the \
                 same key: write `{{{previous}}}:{{{path}}}`"
            ));
        }
        paths.push(path);
        rest = after;
    }
    Ok(paths)
}

fn check_text(key: &str) -> Result<(), String> {
    if key.is_empty() {
        return Err("the key is empty: name the job, as in \"billing:invoice\"".into());
    }
    if key.len() > MAX_BYTES {
        let bytes = key.len();
        return Err(format!("the key is {bytes} bytes long: shorten it to at most {MAX_BYTES}"));
    }
    match key.chars().find(|c| c.is_whitespace() || c.is_control()) {
        Some(found) => Err(format!(
            "a key has no white space or control characters: replace {found:?} with `-` or `:`"
        )),
        None => Ok(()),
    }
}

fn check_path(path: &str) -> Result<(), String> {
    let is_segment =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    if path.split('.').all(is_segment) {
        return Ok(());
    }
    let advice = if path.contains("r#") {
        "write the name without `r#`"
    } else if path.starts_with('{') {
        "a key cannot contain a literal brace, so write `{name}` or leave the braces out"
    } else if path.contains(':') {
        "values are always printed with `Display`, so write `{name}` with no format"
    } else {
        "write a parameter or one of its fields, as in `{tenant}` or `{self.region}`"
    };
    Err(format!("`{{{path}}}` is not a placeholder: {advice}"))
}
