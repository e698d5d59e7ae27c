//! Finds the async body of the annotated function.
//!
//! The body stays as tokens, so that the compiler reports its syntax errors, and an editor can
//! complete inside it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::token::Brace;
use syn::{
    Attribute, Error, Expr, GenericArgument, PathArguments, Result, ReturnType, Signature, Token,
    Type, TypeParamBound, Visibility, braced,
};

const NOT_A_FUNCTION: &str =
    "`#[single_node]` goes on an `async fn`: move it to the job's function";

pub struct Annotated {
    /// Everything before the body, exactly as written.
    pub head: TokenStream,
    pub signature: Signature,
    pub braces: Brace,
    pub inner_attributes: Vec<Attribute>,
    pub statements: TokenStream,
    /// Set if the function returns `Box::pin(async move { statements })`: the path of `Box::pin`.
    pub boxed_by: Option<Expr>,
}

impl Parse for Annotated {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        if let Some(again) = attributes.iter().find(|attribute| is_single_node(attribute)) {
            let message = "`#[single_node]` is applied twice: put all the options in one";
            return Err(Error::new_spanned(again, message));
        }
        let visibility: Visibility = input.parse()?;
        let signature: Signature =
            input.parse().map_err(|_| Error::new(Span::call_site(), NOT_A_FUNCTION))?;
        if input.peek(Token![;]) {
            let message = "`#[single_node]` needs a body to guard: move it to each implementation \
                           of this function";
            return Err(Error::new(signature.ident.span(), message));
        }

        let body;
        let braces = braced!(body in input);
        let inner_attributes = body.call(Attribute::parse_inner)?;
        let statements: TokenStream = body.parse()?;
        let (boxed_by, statements) = if signature.asyncness.is_some() {
            (None, statements)
        } else {
            let (pin, statements) = unbox(statements).ok_or_else(|| not_async(&signature))?;
            (Some(pin), statements)
        };

        Ok(Self {
            head: quote!(#(#attributes)* #visibility #signature),
            signature,
            braces,
            inner_attributes,
            statements,
            boxed_by,
        })
    }
}

impl Annotated {
    /// Whether it is `fn .. -> impl Future`, whose output the compiler learns only after the body.
    pub fn returns_opaque_future(&self) -> bool {
        let ReturnType::Type(_, output) = &self.signature.output else {
            return false;
        };
        self.boxed_by.is_some() && matches!(**output, Type::ImplTrait(_))
    }

    /// Where to report that the job's return type will not do.
    pub fn output_tokens(&self) -> TokenStream {
        match (&self.signature.output, &self.boxed_by) {
            (ReturnType::Default, _) => self.signature.ident.to_token_stream(),
            (ReturnType::Type(_, output), None) => output.to_token_stream(),
            (ReturnType::Type(_, future), Some(_)) => {
                future_output(future).unwrap_or(future).to_token_stream()
            }
        }
    }
}

pub fn is_single_node(attribute: &Attribute) -> bool {
    let name = attribute.path().segments.last();
    name.is_some_and(|name| name.ident == "single_node")
}

fn not_async(signature: &Signature) -> Error {
    let name = &signature.ident;
    let message = format!("`#[single_node]` awaits an election: write `async fn {name}`");
    Error::new(signature.fn_token.span, message)
}

/// Takes apart `Box::pin(async move { .. })`, which is what `#[async_trait]` leaves of a method.
/// It must be the whole body: anything before it would run on every node.
fn unbox(body: TokenStream) -> Option<(Expr, TokenStream)> {
    let Ok(Expr::Call(call)) = syn::parse2(body) else {
        return None;
    };
    let (Expr::Path(callee), Some(Expr::Async(future))) = (&*call.func, call.args.first()) else {
        return None;
    };
    let names: Vec<_> = callee.path.segments.iter().map(|segment| &segment.ident).collect();
    let is_box_pin = matches!(names[..], [.., owner, name] if owner == "Box" && name == "pin");
    let statements = &future.block.stmts;
    (is_box_pin && call.args.len() == 1 && future.capture.is_some())
        .then(|| ((*call.func).clone(), quote!(#(#statements)*)))
}

/// The `T` in `Pin<Box<dyn Future<Output = T>>>`.
fn future_output(future: &Type) -> Option<&Type> {
    let path = match future {
        Type::Path(named) => &named.path,
        Type::TraitObject(object) => match object.bounds.first()? {
            TypeParamBound::Trait(bound) => &bound.path,
            _ => return None,
        },
        _ => return None,
    };
    let PathArguments::AngleBracketed(generics) = &path.segments.last()?.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::AssocType(output) => Some(&output.ty),
        GenericArgument::Type(inner) => future_output(inner),
        _ => None,
    }
}
