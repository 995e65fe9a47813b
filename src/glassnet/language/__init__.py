"""Working with text: tokens, sampling, generating, chatting and scoring."""
