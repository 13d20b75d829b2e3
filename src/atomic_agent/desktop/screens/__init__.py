"""What the page can ask for. Each public async function is the route /MODULE/FUNCTION."""
