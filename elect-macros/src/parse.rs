//! Splits the attribute's arguments into known options, without looking at their values.

use std::fmt::Display;

use elect_grammar::Name;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Lit, LitStr, Result, Token, parse_quote};

/// The options in the order written, each at most once.
pub struct Arguments(pub Vec<Argument>);

/// `name = value`. A bare flag has the value `true`.
pub struct Argument {
    pub name: Name,
    pub value: Expr,
    tokens: TokenStream,
}

impl Arguments {
    pub fn get(&self, name: Name) -> Option<&Argument> {
        self.0.iter().find(|setting| setting.name == name)
    }
}

impl Argument {
    pub fn literal(&self) -> Option<&Lit> {
        match ungroup(&self.value) {
            Expr::Lit(expr) => Some(&expr.lit),
            _ => None,
        }
    }

    /// The value, if it is a string literal. The lexer lets any suffix follow one, as in `"10"s`.
    pub fn string(&self) -> Result<Option<&LitStr>> {
        match self.literal() {
            Some(Lit::Str(text)) if text.suffix().is_empty() => Ok(Some(text)),
            Some(Lit::Str(text)) => Err(self.bad_value(format_args!(
                "unexpected `{}` after the closing quote: move it inside, or remove it",
                text.suffix()
            ))),
            _ => Ok(None),
        }
    }

    /// An error that points at the value.
    pub fn bad_value(&self, message: impl Display) -> Error {
        Error::new_spanned(ungroup(&self.value), message)
    }

    /// An error that points at the whole setting.
    pub fn refused(&self, message: impl Display) -> Error {
        Error::new_spanned(&self.tokens, message)
    }
}

/// Looks through parentheses, and through the invisible ones around a `macro_rules!` argument.
pub fn ungroup(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup(&group.expr),
        Expr::Paren(paren) => ungroup(&paren.expr),
        _ => expr,
    }
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self(Vec::new());
        while !input.is_empty() {
            let setting: Argument = input.parse()?;
            let name = setting.name;
            if options.get(name).is_some() {
                return Err(setting.refused(format_args!("`{name}` is set twice: remove one")));
            }
            options.0.push(setting);

            if !at_end_of_setting(input) {
                let example = name.example();
                let message = format!(
                    "unexpected text after `{name}`: write it like `{example}`, then a `,`"
                );
                return Err(Error::new_spanned(rest_of_setting(input)?, message));
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(options)
    }
}

impl Parse for Argument {
    fn parse(input: ParseStream) -> Result<Self> {
        let (name, ident) = parse_name(input)?;
        let needs_value = || {
            let message =
                format!("`{name}` needs `=` and a value: write it like `{}`", name.example());
            Error::new(ident.span(), message)
        };

        let (value, tokens) = if let Some(equals) = input.parse::<Option<Token![=]>>()? {
            let value: Expr = input.parse().map_err(|_| needs_value())?;
            let tokens = quote!(#ident #equals #value);
            (value, tokens)
        } else if name.is_flag() {
            (parse_quote!(true), ident.to_token_stream())
        } else {
            return Err(needs_value());
        };
        Ok(Self { name, value, tokens })
    }
}

fn parse_name(input: ParseStream) -> Result<(Name, Ident)> {
    if input.peek(LitStr) {
        let key: LitStr = input.parse()?;
        let message = format!("options have names: write `key = {}`", key.token());
        return Err(Error::new(key.span(), message));
    }

    let valid = || Name::ALL.map(|name| format!("`{name}`")).join(", ");
    let ident = Ident::parse_any(input)
        .map_err(|error| Error::new(error.span(), format!("expected one of {}", valid())))?;
    match Name::ALL.into_iter().find(|name| ident.unraw() == name.as_str()) {
        Some(name) => Ok((name, ident)),
        None => Err(Error::new(
            ident.span(),
            format!("unknown option `{ident}`: expected one of {}", valid()),
        )),
    }
}

fn at_end_of_setting(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}

fn rest_of_setting(input: ParseStream) -> Result<TokenStream> {
    let mut rest = TokenStream::new();
    while !at_end_of_setting(input) {
        rest.extend([input.parse::<TokenTree>()?]);
    }
    Ok(rest)
}
