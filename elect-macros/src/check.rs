//! Gives each option its meaning, and refuses what could never work.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Error, Expr, Lit, LitStr, Path, Result};

use crate::function::Function;
use crate::name::Name;
use crate::parse::{Options, Setting, ungroup};
use crate::rules::{self, Choices, Length};
use crate::{duration, key, placeholder};

/// Options that are known to be valid, as far as a compiler can tell.
pub struct Checked<'a> {
    pub key: Key,
    pub durations: Vec<(&'a Setting, Length)>,
    pub choices: Choices,
    pub map_err: Option<&'a Expr>,
    pub elector: Option<&'a Expr>,
    pub runtime: Option<Path>,
}

pub struct Key {
    pub template: String,
    pub span: Span,
    /// One expression for each placeholder, in order.
    pub values: Vec<TokenStream>,
}

pub fn check<'a>(options: &'a Options, function: &Function) -> Result<Checked<'a>> {
    let key = key(options, function)?;

    let mut durations = Vec::new();
    let mut length = |name| {
        let Some(setting) = options.get(name) else {
            return Ok(Length::Unset);
        };
        duration::read(setting).inspect(|length| durations.push((setting, *length)))
    };
    let choices = Choices {
        ttl: length(Name::Ttl)?,
        once_per: length(Name::OncePer)?,
        retry_for: length(Name::RetryFor)?,
        vote: length(Name::Vote)?,
        sticky: options.get(Name::Sticky).map_or(Ok(false), flag)?,
        takeover: options.get(Name::Takeover).map_or(Ok(false), flag)?,
        finish_on_lease_lost: options.get(Name::OnLeaseLost).map_or(Ok(false), finishes)?,
    };
    length(Name::Timeout)?;

    rules::check_pairs(&choices).map_err(|(name, reason)| match options.get(name) {
        Some(setting) => setting.refused(reason),
        None => Error::new(Span::call_site(), reason),
    })?;

    Ok(Checked {
        key,
        durations,
        choices,
        map_err: options.get(Name::MapErr).map(code).transpose()?,
        elector: options.get(Name::Elector).map(code).transpose()?,
        runtime: options.get(Name::Crate).map(path).transpose()?,
    })
}

fn key(options: &Options, function: &Function) -> Result<Key> {
    let Some(setting) = options.get(Name::Key) else {
        let example = Name::Key.example();
        let message = format!("a job needs a key that names it: write `#[single_node({example})]`");
        return Err(Error::new(Span::call_site(), message));
    };
    let literal = setting.string()?.ok_or_else(|| {
        setting.bad_value(
            "the key must be a string literal: write `key = \"billing:invoice\"`, or \
             `key = \"sync:{tenant}\"` to include a parameter",
        )
    })?;
    let (template, span) = (literal.value(), literal.span());
    let values = key::placeholders(&template)
        .and_then(|paths| {
            let resolve = |path| placeholder::resolve(path, &function.signature, span);
            paths.into_iter().map(resolve).collect()
        })
        .map_err(|message| setting.bad_value(message))?;
    Ok(Key { template, span, values })
}

fn flag(setting: &Setting) -> Result<bool> {
    let name = setting.name;
    match setting.literal() {
        Some(Lit::Bool(flag)) => Ok(flag.value),
        _ => Err(setting.bad_value(format_args!(
            "`{name}` is on or off: write `{name}` alone, or `{name} = false`"
        ))),
    }
}

fn finishes(setting: &Setting) -> Result<bool> {
    match setting.string()?.map(LitStr::value).as_deref() {
        Some("cancel") => Ok(false),
        Some("finish") => Ok(true),
        _ => Err(setting.bad_value("`on_lease_lost` is \"cancel\" or \"finish\", in quotes")),
    }
}

/// A value that is Rust code. Other attributes take theirs in quotes, so expect that mistake.
fn code(setting: &Setting) -> Result<&Expr> {
    let name = setting.name;
    match setting.literal() {
        Some(_) => Err(setting.bad_value(format_args!(
            "`{name}` takes code, not a literal: write it without quotes, like `{}`",
            name.example()
        ))),
        None => Ok(&setting.value),
    }
}

fn path(setting: &Setting) -> Result<Path> {
    let tokens = ungroup(code(setting)?).to_token_stream();
    syn::parse::Parser::parse2(Path::parse_mod_style, tokens).map_err(|_| {
        let example = setting.name.example();
        setting.bad_value(format_args!("expected a path: write it like `{example}`"))
    })
}
