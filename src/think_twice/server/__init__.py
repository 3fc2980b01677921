"""What `langgraph.json` serves: the operator's model, the authentication and the OpenAI route."""
