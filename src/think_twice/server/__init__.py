"""What `langgraph.json` serves: the graphs' model, the authentication and the OpenAI route."""
