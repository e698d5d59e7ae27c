//! Reads the value of each kind of option.

use std::time::Duration;

use elect_grammar::duration::{from_seconds, from_text, negative};
use elect_grammar::{Name, Value, limits};
use quote::ToTokens;
use syn::{BinOp, Expr, Lit, LitStr, Path, Result, UnOp};

use crate::parse::{Argument, ungroup};

const NUMBER_TYPES: [&str; 14] = [
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f32",
    "f64",
];

/// Seconds, a string with units, or an expression that is left to run time.
pub fn duration(setting: &Argument) -> Result<Value<Duration>> {
    let name = setting.name;
    let length = match (setting.string()?, setting.literal()) {
        (Some(text), _) => from_text(name, &text.value()),
        (_, Some(Lit::Int(number))) => from_number(name, number.base10_digits(), number.suffix()),
        (_, Some(Lit::Float(number))) => from_number(name, number.base10_digits(), number.suffix()),
        (_, Some(_)) => Err(format!(
            "`{name}` takes seconds, a string or a `Duration`: write `{}`",
            name.example()
        )),
        (_, None) => match ungroup(&setting.value) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Err(negative(name)),
            sum if is_arithmetic(sum) => Err(format!(
                "this is a number, not a `Duration`: write `Duration::from_secs({})`, or `{}`",
                sum.to_token_stream(),
                name.example()
            )),
            _ => return Ok(Value::Unknown),
        },
    };
    length
        .and_then(|length| limits::check_duration(name, length).map(|()| Value::Known(length)))
        .map_err(|message| setting.bad_value(message))
}

fn from_number(name: Name, digits: &str, suffix: &str) -> std::result::Result<Duration, String> {
    let length = from_seconds(name, digits)?;
    if !suffix.is_empty() && !NUMBER_TYPES.contains(&suffix) {
        return Err(format!(
            "a duration with a unit goes in quotes: write `{name} = \"{digits}{suffix}\"`"
        ));
    }
    Ok(length)
}

/// Whether this is made of literals alone, like `5 * 60`.
fn is_arithmetic(expr: &Expr) -> bool {
    match ungroup(expr) {
        Expr::Binary(binary) => is_arithmetic(&binary.left) && is_arithmetic(&binary.right),
        other => matches!(other, Expr::Lit(_)),
    }
}

/// A string literal, or an expression that is left to run time.
pub fn text(setting: &Argument) -> Result<Value<String>> {
    let name = setting.name;
    match (setting.string()?, setting.literal()) {
        (Some(text), _) => Ok(Value::Known(text.value())),
        // An unquoted `Europe/Berlin` parses as a division.
        (_, None) if !is_division(&setting.value) => Ok(Value::Unknown),
        _ => Err(setting.bad_value(format_args!(
            "`{name}` takes text in quotes: write it like `{}`",
            name.example()
        ))),
    }
}

fn is_division(expr: &Expr) -> bool {
    matches!(ungroup(expr), Expr::Binary(binary) if matches!(binary.op, BinOp::Div(_)))
}

/// A whole number, or an expression that is left to run time.
pub fn count(setting: &Argument) -> Result<Value<u32>> {
    let count = match (setting.literal(), ungroup(&setting.value)) {
        (Some(Lit::Int(count)), _) => count.base10_parse().unwrap_or(u32::MAX),
        (Some(_), _) => {
            let (name, example) = (setting.name, setting.name.example());
            let message = format!("`{name}` takes a whole number: write it like `{example}`");
            return Err(setting.bad_value(message));
        }
        (None, Expr::Unary(unary)) if matches!(unary.op, UnOp::Neg(_)) => 0,
        (None, _) => return Ok(Value::Unknown),
    };
    if setting.name == elect_grammar::Name::Attempts {
        limits::check_attempts(count).map_err(|reason| setting.bad_value(reason))?;
    }
    Ok(Value::Known(count))
}

pub fn flag(setting: &Argument) -> Result<bool> {
    let name = setting.name;
    match setting.literal() {
        Some(Lit::Bool(flag)) => Ok(flag.value),
        _ => Err(setting.bad_value(format_args!(
            "`{name}` is on or off: write `{name}` alone, or `{name} = false`"
        ))),
    }
}

pub fn finishes(setting: &Argument) -> Result<bool> {
    match setting.string()?.map(LitStr::value).as_deref() {
        Some("cancel") => Ok(false),
        Some("finish") => Ok(true),
        _ => Err(setting.bad_value("`on_lease_lost` is \"cancel\" or \"finish\", in quotes")),
    }
}

/// A value that is Rust code. Other attributes take theirs in quotes, so expect that mistake.
pub fn code(setting: &Argument) -> Result<&Expr> {
    let name = setting.name;
    match setting.literal() {
        Some(_) => Err(setting.bad_value(format_args!(
            "`{name}` takes code, not a literal: write it without quotes, like `{}`",
            name.example()
        ))),
        None => Ok(&setting.value),
    }
}

pub fn path(setting: &Argument) -> Result<Path> {
    let tokens = ungroup(code(setting)?).to_token_stream();
    syn::parse::Parser::parse2(Path::parse_mod_style, tokens).map_err(|_| {
        let example = setting.name.example();
        setting.bad_value(format_args!("expected a path: write it like `{example}`"))
    })
}
