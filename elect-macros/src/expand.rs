//! Writes the function's new body. The signature is never touched.

use std::time::Duration;

use elect_grammar::{Name, Settings, Value};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr};

use crate::check::{Checked, KeyArgument};
use crate::function::{Annotated, is_single_node};
use crate::parse::Argument;

// Input:
//     #[single_node(key = "sync:{tenant}", ttl = 30)]
//     async fn sync(tenant: u32) -> Result<()> { BODY }
//
// Output, less the `__elect_` before each name:
//     async fn sync(tenant: u32) -> Result<()> {
//         let returns = Returns::WITNESS;
//         if let Some(never) = returns.never() { return never; }
//         let job = Job::from_template("sync:{tenant}", &[&tenant]);
//         let job = job.ttl(Duration::new(30, 0));
//         let elector = None;
//         let conversions = Conversions::new(&returns, NoMapErr);
//         single_node(&SITE, elector, job, conversions, async move {
//             if let Some(never) = returns.never() { return never; }
//             { BODY }
//         }, returns.describer().with_text()).await
//     }
pub fn function(function: &Annotated, options: &Checked) -> TokenStream {
    let Annotated { head, inner_attributes, .. } = function;
    let runtime =
        options.runtime.as_ref().map_or(quote!(::elect_runtime), ToTokens::to_token_stream);
    let site = site(function, &options.key);
    let same_return_type = same_return_type();
    let election = election(function, options);
    let election = match &function.boxed_by {
        None => election,
        Some(pin) => quote_spanned! {Span::mixed_site()=>
            let __elect_returns = __elect_returns.awaited();
            #pin(async move { #same_return_type #election })
        },
    };
    let body = quote_spanned! {Span::mixed_site()=>
        use #runtime::__private as __elect;
        static __ELECT_SITE: __elect::Site = #site;
        let __elect_returns = __elect::Returns::WITNESS;
        #same_return_type
        #election
    };
    let block = in_own_braces(function, &quote!(#(#inner_attributes)* #body));
    quote!(#head #block)
}

/// The error, and the item as it was, so that its callers do not fail as well.
pub fn error(error: &Error, item: TokenStream) -> TokenStream {
    let without_repeats = |input: ParseStream| {
        let mut attributes = input.call(Attribute::parse_outer)?;
        attributes.retain(|attribute| !is_single_node(attribute));
        let rest: TokenStream = input.parse()?;
        Ok(quote!(#(#attributes)* #rest))
    };
    let item = without_repeats.parse2(item.clone()).unwrap_or(item);
    let error = error.to_compile_error();
    // A parameter may have been there for the key alone.
    quote!(#error #[allow(unused_variables)] #item)
}

fn election(function: &Annotated, options: &Checked) -> TokenStream {
    let job = job(options);
    let elector = elector(options.elector);
    let conversions = conversions(function, options);
    let failure = failure(function);
    let same_return_type = same_return_type();
    let statements = nested_statements(function);
    let body = in_own_braces(function, &quote!(#same_return_type #statements));

    quote_spanned! {Span::mixed_site()=>
        #job
        let __elect_elector = #elector;
        let __elect_conversions = #conversions;
        __elect::single_node(
            &__ELECT_SITE,
            __elect_elector,
            __elect_job,
            __elect_conversions,
            async move #body,
            #failure,
        )
        .await
    }
}

/// An async block has no declared type, so `?` and coercions in it would fail. Returning the same
/// witness from the function and from the block gives it the function's.
fn same_return_type() -> TokenStream {
    quote_spanned! {Span::mixed_site()=>
        if let ::core::option::Option::Some(__elect_never) = __elect_returns.never() {
            return __elect_never;
        }
    }
}

/// Gives the text of an `Err`, in the best way that its type allows. It stands after the body,
/// because the compiler must know that type by then.
fn failure(function: &Annotated) -> TokenStream {
    if function.returns_opaque_future() {
        return quote!(::core::option::Option::None);
    }
    quote_spanned!(Span::mixed_site()=> __elect_returns.describer().with_text())
}

fn site(function: &Annotated, key: &KeyArgument) -> TokenStream {
    let template = &key.template;
    let name = function.signature.ident.to_string();
    quote! {
        __elect::Site::new(
            #template,
            ::core::concat!(
                ::core::module_path!(), "::", #name, " (", ::core::file!(), ":", ::core::line!(), ")"
            ),
        )
    }
}

fn job_with(KeyArgument { template, span, values }: &KeyArgument) -> TokenStream {
    if values.is_empty() {
        quote!(__elect::Job::new(#template))
    } else {
        quote_spanned! {generated_at(*span)=>
            __elect::Job::from_template(#template, &[#(&#values),*])
        }
    }
}

fn job(options: &Checked) -> TokenStream {
    let new = job_with(&options.key);
    let (after, limit_key) =
        (options.after.iter().map(job_with), options.limit_key.iter().map(job_with));
    let setters = Name::ALL
        .into_iter()
        .filter_map(|name| setter(options.written.get(name)?, &options.settings));

    // Two statements: `&dyn Display` is not `Send`, and an option's expression may await.
    quote_spanned! {Span::mixed_site()=>
        let __elect_job = #new #(.after(#after.key()))* #(.limit_key(#limit_key.key()))*;
        let __elect_job = __elect_job #(#setters)*;
    }
}

/// The call of `Job`'s method for one option, if that has one and is switched on.
fn setter(setting: &Argument, settings: &Settings) -> Option<TokenStream> {
    let expression = &setting.value;
    let duration = |value: Value<Duration>| match value {
        Value::Known(length) => {
            let (seconds, nanos) = (length.as_secs(), length.subsec_nanos());
            quote!(::core::time::Duration::new(#seconds, #nanos))
        }
        Value::Unset | Value::Unknown => quote!(#expression),
    };
    let argument = match setting.name {
        Name::Ttl => duration(settings.ttl),
        Name::OncePer => duration(settings.once_per),
        Name::CatchUp => duration(settings.catch_up),
        Name::Backfill => duration(settings.backfill),
        Name::Spread => duration(settings.spread),
        Name::Backoff => duration(settings.backoff),
        Name::Timeout => duration(settings.timeout),
        Name::RetryFor => duration(settings.retry_for),
        Name::Vote => duration(settings.vote),
        // Borrowed, so that a `String` parameter or field is still there for the body.
        Name::Cron | Name::Tz => {
            quote_spanned!(generated_at(expression.span())=> __elect::text(&(#expression)))
        }
        Name::Attempts => {
            settings.attempts.known().map_or(quote!(#expression), ToTokens::to_token_stream)
        }
        Name::Limit => {
            settings.limit.known().map_or(quote!(#expression), ToTokens::to_token_stream)
        }
        Name::Always => settings.always.then(TokenStream::new)?,
        Name::Once => settings.once.then(TokenStream::new)?,
        Name::Sticky => settings.sticky.then(TokenStream::new)?,
        Name::Takeover => settings.takeover.then(TokenStream::new)?,
        Name::EveryCall => settings.every_call.then(TokenStream::new)?,
        Name::OnLeaseLost => {
            settings.finish_on_lease_lost.then(|| quote!(__elect::OnLeaseLost::Finish))?
        }
        Name::Key | Name::After | Name::LimitKey | Name::MapErr | Name::Elector | Name::Crate => {
            return None;
        }
    };
    let method = Ident::new(setting.name.as_str(), Span::mixed_site());
    Some(quote!(.#method(#argument)))
}

fn elector(elector: Option<&Expr>) -> TokenStream {
    let Some(elector) = elector else {
        return quote!(::core::option::Option::None);
    };
    // Deref coercion accepts an `Elector`, a reference to one, an `Arc` and so on.
    quote_spanned! {generated_at(elector.span())=>
        ::core::option::Option::Some(__elect::own_elector(&(#elector)))
    }
}

/// The one place that asks anything of the return type, so that a wrong one gives one error.
fn conversions(function: &Annotated, options: &Checked) -> TokenStream {
    let new = if options.settings.once { quote!(for_once) } else { quote!(new) };
    let map_err = options.map_err.map_or(
        quote!(__elect::NoMapErr),
        |convert| quote_spanned!(generated_at(convert.span())=> __elect::MapErr::new(#convert)),
    );

    // The compiler blames the witness, so stretch it from the type's first token to its last.
    let mut spans = function.output_tokens().into_iter().map(|token| generated_at(token.span()));
    let first = spans.next().unwrap_or_else(Span::mixed_site);
    let last = spans.last().unwrap_or(first);
    let borrow = quote_spanned!(first=> &);
    let returns = quote_spanned!(last=> __elect_returns);
    quote!(__elect::Conversions::#new(#borrow #returns, #map_err))
}

/// A block of their own keeps the user's leading items from following our statement, which clippy
/// would flag. Around a lone expression it would be flagged itself, as `unused_braces`.
fn nested_statements(function: &Annotated) -> TokenStream {
    let statements = &function.statements;
    if syn::parse2::<Expr>(statements.clone()).is_ok() {
        statements.clone()
    } else {
        in_own_braces(function, statements)
    }
}

/// With the user's own brace tokens, lints and errors treat the block as theirs.
fn in_own_braces(function: &Annotated, content: &TokenStream) -> TokenStream {
    let mut block = TokenStream::new();
    function.braces.surround(&mut block, |inside| content.to_tokens(inside));
    block
}

/// Errors in code with this span point at `place`, while lints still know it for generated.
fn generated_at(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}
