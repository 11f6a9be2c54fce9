"""Logging in and out."""

from fastapi import APIRouter, Request, Response

from serpherd.models import Login
from serpherd_console import cookies
from serpherd_console.api import ApiClient
from serpherd_console.forms import LOGIN_LIMIT, read_form
from serpherd_console.guards import HOME, own_page
from serpherd_console.rendering import render

routes = APIRouter()


async def logged_in(request: Request, email: object, password: object, then: Response) -> Response:
    body = {"email": email, "password": password}
    login = await ApiClient(request.app.state.http).post(Login, "auth", "login", body=body)
    cookies.write(request, then, cookies.LOGIN, login.access_token, login.expires_in)
    return then


@routes.get("/login")
async def login_form(request: Request) -> Response:
    return render(request, "login")


@routes.post("/login")
async def log_in(request: Request) -> Response:
    form = await read_form(request, LOGIN_LIMIT)
    with form:
        onward = cookies.redirect(request, own_page(request.query_params.get("next")))
        return await logged_in(request, form.raw("email"), form.raw("password"), onward)
    return render(request, "login", form=form)


@routes.post("/logout")
async def log_out(request: Request) -> Response:
    response = cookies.redirect(request, f"{HOME}login", "You have logged out.")
    cookies.forget(request, response, cookies.LOGIN)
    return response
