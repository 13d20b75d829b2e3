"""Prices and windows from genai-prices. It is slow to load, so its answers are kept in a file."""

import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from atomic_agent.core.model import Price
from atomic_agent.models.presets import closed
from atomic_agent.store.files import publish

HOUR, DAY = 3600, 86_400
IDS = {"gemini": "google", "chatgpt": "openai"}
RATES = ("input_mtok", "cache_read_mtok", "output_mtok", "cache_write_mtok")


class Listing(Struct, frozen=True):
    until: float  # some prices change with the hour, and any may with the day
    price: Price | None = None
    context: int | None = None


def look_up(vendor: str, name: str, url: str, cache: str | None = None) -> Listing:
    key, now = f"{vendor}/{name} at {url}", time.time()
    if cache is None:
        return _listing(vendor, name, url, now)
    known: dict[str, Listing] = {}
    with suppress(OSError, msgspec.MsgspecError), open(cache, "rb") as file:
        known = msgspec.json.decode(file.read(), type=dict[str, Listing])
    known = {ref: it for ref, it in known.items() if now < it.until <= now + DAY}
    if key not in known:
        known[key] = _listing(vendor, name, url, now)
        with suppress(OSError):
            publish(cache, msgspec.json.encode(known))
    return known[key]


def _listing(vendor: str, name: str, url: str, now: float) -> Listing:
    from datetime import UTC, datetime

    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import ModelPrice, TieredPrices

    snapshot = get_snapshot()
    maker, _, bare = name.rpartition("/")
    tries: list[tuple[str, str | None, str | None]]
    tries = [(name, None, url), (name, IDS.get(vendor, vendor), None)]
    if closed(name) or vendor == "vercel-ai-gateway":  # taken to charge what the maker does
        tries += [(bare, maker or None, None), (bare, None, None)]
    for model, provider, address in tries:
        with suppress(LookupError):
            found = snapshot.find_provider_model(model, None, provider, address)[1]
            break
    else:
        return Listing(now - now % DAY + DAY)
    period = DAY if isinstance(found.prices, ModelPrice) else HOUR / 2
    prices = found.get_prices(datetime.fromtimestamp(now, UTC))
    rates = [getattr(prices, rate) for rate in RATES]
    if rates[0] is None and vars(prices):  # it is sold by something other than tokens
        return Listing(now - now % period + period, None, found.context_window)

    def at(tokens: int) -> list[float]:
        def value(rate: object) -> float:
            if isinstance(rate, TieredPrices):
                rate = [rate.base, *(it.price for it in rate.tiers if tokens > it.start)][-1]
            return float(str(rate or 0))

        return [value(rates[0] if rate is None else rate) for rate in rates]

    def price(tokens: int, tiers: tuple[tuple[int, Price], ...] = ()) -> Price:
        fresh, cached, output, written = at(tokens)
        return Price(fresh, cached, output, written, tiers)

    starts = {tier.start for it in rates if isinstance(it, TieredPrices) for tier in it.tiers}
    tiers = tuple((start, price(start + 1)) for start in sorted(starts))
    return Listing(now - now % period + period, price(0, tiers), found.context_window)
