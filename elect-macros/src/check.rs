//! Gives each option its meaning, and refuses what could never work.

use elect_grammar::key::Template;
use elect_grammar::{Name, Settings, Value};
use proc_macro2::{Span, TokenStream};
use syn::{Error, Expr, ExprLit, Lit, LitStr, Path, Result};

use crate::function::Annotated;
use crate::parse::{Argument, Arguments, ungroup};
use crate::{placeholder, value};

/// Options that are known to be valid, as far as a compiler can tell.
pub struct Checked<'a> {
    pub key: KeyArgument,
    pub after: Vec<KeyArgument>,
    pub limit_key: Option<KeyArgument>,
    pub settings: Settings,
    /// Has the expressions whose values `settings` does not know.
    pub written: &'a Arguments,
    pub map_err: Option<&'a Expr>,
    pub elector: Option<&'a Expr>,
    pub runtime: Option<Path>,
}

pub struct KeyArgument {
    pub template: String,
    pub span: Span,
    /// One expression for each placeholder, in order.
    pub values: Vec<TokenStream>,
}

pub fn check<'a>(options: &'a Arguments, function: &Annotated) -> Result<Checked<'a>> {
    let key = key(options, function)?;
    let after = options.get(Name::After).map_or(Ok(Vec::new()), |it| keys(it, function))?;
    let limit_key =
        options.get(Name::LimitKey).map(|it| other_key(it, &it.value, function)).transpose()?;
    let settings = Settings {
        after: after.iter().map(|it| it.template.clone()).collect(),
        limit_key: limit_key.as_ref().map_or(Value::Unset, |it| Value::Known(it.template.clone())),
        ..settings(options)?
    };
    settings.check_for(&key.template, Some(&key.template)).map_err(|refusal| {
        match options.get(refusal.option) {
            Some(setting) => setting.refused(refusal.reason),
            None => Error::new(Span::call_site(), refusal.reason),
        }
    })?;

    Ok(Checked {
        key,
        after,
        limit_key,
        settings,
        written: options,
        map_err: options.get(Name::MapErr).map(value::code).transpose()?,
        elector: options.get(Name::Elector).map(value::code).transpose()?,
        runtime: options.get(Name::Crate).map(value::path).transpose()?,
    })
}

fn settings(options: &Arguments) -> Result<Settings> {
    let length = |name| read(options, name, value::duration);
    let flag = |name| options.get(name).map_or(Ok(false), value::flag);
    Ok(Settings {
        is_crontab: false,
        ttl: length(Name::Ttl)?,
        once_per: length(Name::OncePer)?,
        cron: read(options, Name::Cron, value::text)?,
        tz: read(options, Name::Tz, value::text)?,
        catch_up: length(Name::CatchUp)?,
        backfill: length(Name::Backfill)?,
        spread: length(Name::Spread)?,
        always: flag(Name::Always)?,
        once: flag(Name::Once)?,
        attempts: read(options, Name::Attempts, value::count)?,
        backoff: length(Name::Backoff)?,
        timeout: length(Name::Timeout)?,
        retry_for: length(Name::RetryFor)?,
        finish_on_lease_lost: options.get(Name::OnLeaseLost).map_or(Ok(false), value::finishes)?,
        sticky: flag(Name::Sticky)?,
        vote: length(Name::Vote)?,
        takeover: flag(Name::Takeover)?,
        every_call: flag(Name::EveryCall)?,
        limit: read(options, Name::Limit, value::count)?,
        ..Settings::default()
    })
}

fn read<T>(
    options: &Arguments,
    name: Name,
    reader: fn(&Argument) -> Result<Value<T>>,
) -> Result<Value<T>> {
    options.get(name).map_or(Ok(Value::Unset), reader)
}

fn key(options: &Arguments, function: &Annotated) -> Result<KeyArgument> {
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
    template(literal, function)
}

/// One key, or an array of them.
fn keys(setting: &Argument, function: &Annotated) -> Result<Vec<KeyArgument>> {
    match ungroup(&setting.value) {
        Expr::Array(array) => {
            array.elems.iter().map(|key| other_key(setting, key, function)).collect()
        }
        key => Ok(vec![other_key(setting, key, function)?]),
    }
}

fn other_key(setting: &Argument, key: &Expr, function: &Annotated) -> Result<KeyArgument> {
    match ungroup(key) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if text.suffix().is_empty() => {
            template(text, function)
        }
        _ => {
            let (name, example) = (setting.name, setting.name.example());
            Err(Error::new_spanned(
                key,
                format!("`{name}` takes a key as a string literal: write it like `{example}`"),
            ))
        }
    }
}

fn template(literal: &LitStr, function: &Annotated) -> Result<KeyArgument> {
    let (template, span) = (literal.value(), literal.span());
    let values = Template::parse(&template)
        .and_then(|parsed| {
            let resolve = |path| placeholder::resolve(path, &function.signature, span);
            parsed.paths().map(resolve).collect()
        })
        .map_err(|message| Error::new_spanned(literal, message))?;
    Ok(KeyArgument { template, span, values })
}
