"""An operator's own authentication, in which each user sees only what they made."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    if authorization != "Bearer ann":
        raise Auth.exceptions.HTTPException(401, "Who are you?")
    return {"identity": "ann"}


@auth.on
async def only_their_own(ctx, value):
    owner = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(owner)
    return owner
